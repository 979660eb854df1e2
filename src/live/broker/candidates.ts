import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import type { Cloud, Identity } from '../../clouds/cloud.ts';
import { clusterUrl } from '../../kubernetes/api.ts';
import { type LoginRole, type PluginRequest, SECRETS_VARIABLE, TOKEN_VARIABLE } from '../protocol.ts';
import type { Target } from './minter.ts';
import type { Spec, SpecSecrets } from './request.ts';

/** An identity that tfauth might mint as. */
export interface Candidate {
  readonly role: LoginRole | 'pinned' | 'environment';
  /** `provider "aws.prod"`, `the environment`. */
  readonly label: string;
  /** Undefined when some of its arguments are unknown: to guess them would be to log in as somebody else. */
  readonly target: Target | undefined;
}

/** What the tfauth that wrote an override knows of one of its logins, and could not write there. */
export interface KnownLogin {
  readonly cloud: Cloud;
  readonly role: LoginRole;
  readonly provider: string;
  /** The arguments that the override lacks. */
  readonly arguments: Identity['arguments'] | undefined;
  /** Those of a token source in another module. */
  readonly source?: Identity['arguments'] | undefined;
}

export interface ParsedRequest {
  readonly request: PluginRequest;
  readonly spec: Spec;
  readonly secrets: SpecSecrets | undefined;
  /** In the order of the spec's logins, then any others. Undefined when this tfauth did not write the override. */
  readonly known: readonly KnownLogin[] | undefined;
  /** The environment variables that the block's token may come from. */
  readonly variables: readonly string[];
}

/** In the order in which they are tried. */
export function candidatesFor(
  cloud: Cloud,
  parsedRequest: ParsedRequest,
  entries: readonly ClusterEntry[],
): Candidate[] {
  const { request, spec, secrets, known, variables } = parsedRequest;
  const ofCloud = entries.filter((each) => each.cloud === cloud.name);
  const entry =
    ofCloud.find(({ host }) => isSameHost(host, spec.host)) ??
    ofCloud.find(({ host, tokenEnv = '' }) => !host && variables.length === 1 && variables[0] === tokenEnv);
  const pin = entry && cloud.pin(entry);
  const env = { ...request.env, [TOKEN_VARIABLE]: undefined, [SECRETS_VARIABLE]: undefined };
  const targetOf = (values: Identity['arguments'], traced?: Target['cluster']): Target => ({
    cloud,
    identity: { arguments: values, env, cwd: request.cwd },
    replacing: request.env[TOKEN_VARIABLE],
    cluster: {
      host: spec.host,
      name: traced?.name ?? pin?.cluster.name ?? spec.name,
      location: traced?.location ?? (traced?.name ? undefined : pin?.cluster.location),
    },
  });

  const written = spec.logins.flatMap((login, at): Candidate[] => {
    if (login.cloud !== cloud.name || login.clusters?.length === 0) return [];
    const hidden = login.secrets ? secrets?.logins?.[at] : {};
    const kept = login.partial ? known?.[at]?.arguments : {};
    const source = tokenSourceArguments(login.clusters?.[0]?.source, known?.[at]);
    const values = hidden && kept && source && { ...login.arguments, ...hidden, ...kept, ...source };
    const target = values && targetOf(values, login.clusters?.[0]);
    return [{ role: login.role, label: `provider "${known?.[at]?.provider ?? login.provider}"`, target }];
  });
  const unwritten = (known ?? [])
    .slice(spec.logins.length)
    .filter((login) => login.cloud === cloud)
    .map(({ role, provider, arguments: values }): Candidate => {
      return { role, label: `provider "${provider}"`, target: values && targetOf(values) };
    });
  const logins = [...written, ...unwritten];
  return [
    ...logins.filter(({ role }) => role === 'traced'),
    ...(pin?.choosesPrincipal
      ? [{ role: 'pinned', label: '.tfauth.yaml', target: targetOf(pin.arguments) } as const]
      : []),
    ...logins.filter(({ role }) => role !== 'traced'),
    {
      role: 'environment',
      label: 'the environment',
      target: targetOf(pin?.choosesPrincipal ? {} : (pin?.arguments ?? {})),
    },
  ];
}

/** The override has no arguments for a source in another module. Without them the login would be the caller's. */
function tokenSourceArguments(written: Identity['arguments'] | undefined, known: KnownLogin | undefined) {
  if (!written) return {};
  const values = Object.keys(written).length > 0 ? written : known?.source;
  return values && { token_source: values };
}

export function isSameHost(a: string | undefined, b: string | undefined): boolean {
  const [first, second] = [a, b].map((host) =>
    host ? clusterUrl(host)?.href.replace(/\/$/, '') : undefined,
  );
  return first !== undefined && first === second;
}
