import { type Environment, firstSet } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { httpUrl } from '../../base/http/url.ts';
import type { CloudRequest } from '../cloud.ts';
import { Arguments } from './arguments.ts';
import { GLOBAL_REGION, regionOfCluster, type Service, serviceHost } from './endpoints.ts';
import { readSharedConfig, type Section, type SharedConfig } from './shared-config.ts';

/** Everything that the aws provider reads before it looks for credentials. */
export interface AwsConfig {
  readonly args: Arguments;
  readonly env: Environment;
  readonly cwd: string;
  readonly shared: SharedConfig;
  /** The profile that the user named. If there is none, `profile` is the default profile. */
  readonly profileName: string | undefined;
  readonly profile: Section;
  /** The region of the cluster and its token. */
  readonly region: string | undefined;
  /** The provider's own region, in which it logs in whatever region a data source names. */
  readonly loginRegion: string | undefined;
}

export function readAwsConfig({ identity, cluster }: Omit<CloudRequest, 'signal'>): AwsConfig {
  const { env, cwd } = identity;
  const args = new Arguments(identity.arguments);
  const shared = readSharedConfig(args, env, cwd);
  const profileName = args.text('profile') ?? firstSet(env, 'AWS_PROFILE', 'AWS_DEFAULT_PROFILE');
  const profile = shared.sections.get(`profile ${profileName ?? 'default'}`) ?? {};
  const own = args.text('region') ?? firstSet(env, 'AWS_REGION', 'AWS_DEFAULT_REGION') ?? profile.region;
  const region = (cluster.location || own) ?? regionOfCluster(cluster.host);
  return { args, env, cwd, shared, profileName, profile, region, loginRegion: own ?? region };
}

/** Where a service answers, and the region that requests to it are signed for. */
export interface Endpoint {
  readonly url: URL;
  readonly region: string;
}

/** The STS that a token is addressed to. */
export function stsEndpoint(config: AwsConfig): Endpoint {
  return endpointOf(config, 'sts', config.args.text('sts_region') ?? config.region ?? GLOBAL_REGION);
}

/** The STS at which roles are assumed. */
export function loginEndpoint(config: AwsConfig): Endpoint {
  return stsEndpoint({ ...config, region: config.loginRegion });
}

export function serviceUrl(config: AwsConfig, service: Service, region: string, path: string): URL {
  const { url } = endpointOf(config, service, region);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${path}`;
  return url;
}

export function endpointOf(config: AwsConfig, service: Service, region: string): Endpoint {
  if (!/^[a-z][a-z0-9-]{0,62}$/.test(region)) {
    throw new TfauthError(`${JSON.stringify(region)} is not an AWS region. Use a name such as eu-west-1`);
  }
  const variant = {
    fips: switchedOn(config, 'use_fips_endpoint'),
    dualStack: switchedOn(config, 'use_dualstack_endpoint'),
  };
  const signingRegion = region === GLOBAL_REGION ? 'us-east-1' : region;
  const host = serviceHost(service, variant.fips || variant.dualStack ? signingRegion : region, variant);
  const url = httpUrl(customEndpoint(config, service) ?? `https://${host}`, `the AWS ${service} endpoint`);
  return { url, region: signingRegion };
}

export function customEndpoint(config: AwsConfig, service: Service): string | undefined {
  const { args, env, profile, shared } = config;
  const explicit = args
    .blocks('endpoints')
    .map((block) => block.text(service))
    .find(Boolean);
  if (explicit) return explicit;
  const deprecated = service === 'sts' ? firstSet(env, 'TF_AWS_STS_ENDPOINT', 'AWS_STS_ENDPOINT') : undefined;
  if (switchedOn(config, 'ignore_configured_endpoint_urls')) return deprecated;
  return (
    firstSet(env, `AWS_ENDPOINT_URL_${service.toUpperCase()}`, 'AWS_ENDPOINT_URL') ??
    deprecated ??
    shared.sections.get(`services ${profile.services}`)?.[`${service}.endpoint_url`] ??
    profile.endpoint_url
  );
}

/** The provider cannot tell `false` from unset, so only `true` overrides the environment. */
function switchedOn({ args, env, profile }: AwsConfig, name: string): boolean {
  const inherited = firstSet(env, `AWS_${name.toUpperCase()}`) ?? profile[name];
  return args.flag(name) || inherited?.toLowerCase() === 'true';
}
