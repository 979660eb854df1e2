import type { KeyPair } from '../certificates.ts';
import { type Outcome, type Request, serve } from '../serve.ts';
import { answerEks, type EksCluster, eksError, newCluster, routeEks } from './eks.ts';
import { AwsError } from './error.ts';
import { createFaults, faultError } from './faults.ts';
import { createIam } from './iam.ts';
import { answerS3, bucketOf, type Objects, routeS3, s3Error } from './s3.ts';
import { verifySignature } from './sigv4.ts';
import { answerSts, stsError } from './sts.ts';
import { eksAuthenticator, type TokenRules, verifyEksToken } from './token.ts';

export type { EksCluster } from './eks.ts';
export { ACCOUNT, type Identity, type Role } from './iam.ts';

export interface AwsOptions {
  readonly partition?: string;
  readonly region?: string;
  /** The most items on one page of a list. Small, so that a client that does not page is caught. */
  readonly pageSize?: number;
  readonly now?: () => number;
  readonly tls?: KeyPair;
}

export interface AwsCall {
  readonly service: 'sts' | 'eks' | 's3';
  readonly action: string;
  readonly params: Readonly<Record<string, string>>;
  readonly headers: Request['headers'];
  /** The signer's IAM user or role, and the signature's region; absent until verified. */
  principal?: string;
  region?: string;
  /** AWS's error code, `hang` or `down`. */
  error?: string;
}

export type Aws = Awaited<ReturnType<typeof startAws>>;

/** STS, EKS and S3 on one loopback port. */
export async function startAws(options: AwsOptions = {}) {
  const { partition = 'aws', region = 'eu-west-1', pageSize = 2, now = () => Date.now() } = options;
  const iam = createIam(partition, now);
  const faults = createFaults<AwsCall>();
  const clusters = new Set<EksCluster>();
  const buckets = new Map<string, Objects>();
  const calls: AwsCall[] = [];

  function answer(request: Request, call: AwsCall): Outcome {
    const { service, action, params } = call;
    const isUnsigned = action === 'AssumeRoleWithWebIdentity';
    const signer = isUnsigned ? undefined : verifySignature(request, service, iam, now());
    if (signer) Object.assign(call, { principal: signer.identity.principal, region: signer.region });

    const fault = faults.take(call);
    if (fault === 'hang' || fault === 'down') {
      call.error = fault;
      return fault === 'hang' ? 'hang' : 'reset';
    }
    if (fault) throw faultError(fault, service, action);
    if (signer && iam.isDenied(signer.identity, `${service}:${action}`)) {
      const denial = `User: ${signer.identity.arn} is not authorized to perform: ${service}:${action}`;
      throw new AwsError(403, 'AccessDenied', denial);
    }

    if (service === 'sts') return answerSts(action, params, signer?.identity, iam);
    if (service === 's3')
      return answerS3(action, params.key ?? '', buckets.get(params.bucket ?? ''), request);
    const account = call.principal?.split(':')[4];
    const visible = [...clusters].filter((each) => each.region === call.region && each.account === account);
    return answerEks(action, params, visible, { partition, pageSize, request, caller: call.principal });
  }

  const server = await serve((request) => {
    const call = readCall(request);
    calls.push(call);
    try {
      return answer(request, call);
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      call.error = error.code;
      return { sts: stsError, eks: eksError, s3: s3Error }[call.service](error);
    }
  }, options.tls);

  /** Pass `{ standIn: undefined }` to accept real STS hosts only, as EKS does. */
  const verifyToken = (token: string, clusterId: string, rules: Partial<TokenRules> = {}) =>
    verifyEksToken(token, iam, { clusterId, partition, now: now(), standIn: server.url, ...rules });

  return {
    ...server,
    ...iam,
    region,
    calls,
    fail: faults.fail,
    verifyToken,
    /** Points an SDK or a provider here. Add an identity's `env` for keys. */
    env: { AWS_ENDPOINT_URL: server.url, AWS_REGION: region, AWS_EC2_METADATA_DISABLED: 'true' },

    addCluster(name: string, fields: Partial<EksCluster> = {}): EksCluster {
      const cluster = newCluster({ name, region, ...fields });
      clusters.add(cluster);
      return cluster;
    },

    addBucket(name = 'state') {
      const objects: Objects = new Map();
      buckets.set(name, objects);
      return bucketOf(name, objects, server.url, region);
    },

    deleteCluster: (cluster: EksCluster) => void clusters.delete(cluster),

    authenticator: (cluster: EksCluster) =>
      eksAuthenticator(cluster, (token) =>
        verifyToken(token, cluster.outpostId ?? cluster.name, { lifetimeMs: cluster.tokenLifetimeMs }),
      ),
  };
}

function readCall(request: Request): AwsCall {
  const { method, url, headers, body } = request;
  const s3 = routeS3(request);
  if (s3) return { service: 's3', action: s3.action, params: { bucket: s3.bucket, key: s3.key }, headers };
  const params = Object.fromEntries([...url.searchParams, ...new URLSearchParams(body)]);
  const route = routeEks(method, url.pathname);
  if (!route) return { service: 'sts', action: params.Action ?? url.pathname, params, headers };
  const { action, ...named } = route;
  const given = action === 'CreateCluster' ? { name: JSON.parse(body).name } : params;
  return { service: 'eks', action, params: { ...given, ...named }, headers };
}
