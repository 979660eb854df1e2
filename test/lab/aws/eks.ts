import type { Reply } from '../serve.ts';
import { AwsError } from './error.ts';
import { ACCOUNT } from './iam.ts';

/** A cluster as the EKS API knows it. Tests may change any field at any time. */
export interface EksCluster {
  name: string;
  region: string;
  account: string;
  status: string;
  endpoint?: string | undefined;
  /** PEM. */
  ca?: string | undefined;
  authenticationMode: 'API' | 'API_AND_CONFIG_MAP' | 'CONFIG_MAP';
  endpointPublicAccess: boolean;
  endpointPrivateAccess: boolean;
  publicAccessCidrs: string[];
  /** ARNs of the users and roles that the cluster knows. */
  accessEntries: string[];
  /** ARNs that it knows through aws-auth, which the EKS API does not show. */
  awsAuth: string[];
  /** Gives each session of a role a user name of its own, the session's ARN, as an access entry does by default. */
  namesSessions?: boolean;
  /** Makes it a local Outposts cluster, whose tokens are signed for this id. */
  outpostId?: string;
  /** Hides it from the EKS API until CreateCluster asks for its name. */
  awaitsCreation?: boolean;
  /** How long its webhook accepts a token; 15 minutes at most. */
  tokenLifetimeMs: number;
}

export function newCluster(fields: Pick<EksCluster, 'name' | 'region'> & Partial<EksCluster>): EksCluster {
  return {
    account: ACCOUNT,
    status: 'ACTIVE',
    authenticationMode: 'API_AND_CONFIG_MAP',
    endpointPublicAccess: true,
    endpointPrivateAccess: false,
    publicAccessCidrs: ['0.0.0.0/0'],
    accessEntries: [],
    awsAuth: [],
    tokenLifetimeMs: 15 * 60_000,
    ...fields,
  };
}

/** The action that a path asks for, if it is one of the EKS API's. */
export function routeEks(method: string, path: string): { action: string; name?: string } | undefined {
  const match = /^\/clusters(?:\/([^/]+)(\/access-entries)?)?\/?$/.exec(path);
  if (!match) return undefined;
  const [, name, entries] = match;
  if (name === undefined) return { action: method === 'POST' ? 'CreateCluster' : 'ListClusters' };
  return { action: entries ? 'ListAccessEntries' : 'DescribeCluster', name: decodeURIComponent(name) };
}

type Params = Readonly<Record<string, string | undefined>>;

/** Answers one action, given the clusters of the caller's account and region. */
export function answerEks(
  action: string,
  params: Params,
  own: EksCluster[],
  { partition, pageSize }: { partition: string; pageSize: number },
): Reply {
  const awaited = own.find(({ name, awaitsCreation }) => awaitsCreation && name === params.name);
  if (action === 'CreateCluster') {
    if (!awaited)
      throw new AwsError(409, 'ResourceInUseException', `The lab awaits no cluster ${params.name}`);
    awaited.awaitsCreation = false;
    return { body: { cluster: describe(awaited, partition) } };
  }
  const visible = own.filter(({ awaitsCreation }) => !awaitsCreation);
  if (action === 'ListClusters') {
    const names = visible.map(({ name }) => name);
    return page('clusters', names, params, pageSize);
  }
  const cluster = visible.find(({ name }) => name === params.name);
  if (!cluster) {
    throw new AwsError(404, 'ResourceNotFoundException', `No cluster found for name: ${params.name}.`);
  }
  if (action === 'DescribeCluster') return { body: { cluster: describe(cluster, partition) } };
  if (cluster.authenticationMode === 'CONFIG_MAP') {
    const rule = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]";
    throw new AwsError(400, 'InvalidRequestException', `${rule} to perform this operation.`);
  }
  return page('accessEntries', cluster.accessEntries, params, pageSize);
}

export function eksError({ status, code, message }: AwsError): Reply {
  return { status, headers: { 'x-amzn-errortype': EKS_CODES[code] ?? code }, body: { message } };
}

const EKS_CODES: Record<string, string> = {
  AccessDenied: 'AccessDeniedException',
  ExpiredToken: 'ExpiredTokenException',
  InternalFailure: 'ServerException',
  InvalidClientTokenId: 'UnrecognizedClientException',
  SignatureDoesNotMatch: 'InvalidSignatureException',
  Throttling: 'ThrottlingException',
};

function describe(cluster: EksCluster, partition: string): object {
  const { name, region, account, endpointPublicAccess, endpointPrivateAccess, publicAccessCidrs } = cluster;
  return {
    name,
    arn: `arn:${partition}:eks:${region}:${account}:cluster/${name}`,
    createdAt: 1_700_000_000,
    version: '1.34',
    status: cluster.status,
    endpoint: cluster.endpoint,
    certificateAuthority: { data: cluster.ca && Buffer.from(cluster.ca).toString('base64') },
    accessConfig: { authenticationMode: cluster.authenticationMode },
    resourcesVpcConfig: { endpointPublicAccess, endpointPrivateAccess, publicAccessCidrs },
    ...(cluster.outpostId && {
      id: cluster.outpostId,
      outpostConfig: { outpostArns: [], controlPlaneInstanceType: 'm5.large' },
    }),
  };
}

function page(key: string, items: string[], params: Params, pageSize: number): Reply {
  const wanted = Number(params.maxResults ?? 100);
  if (!(wanted >= 1 && wanted <= 100)) {
    throw new AwsError(400, 'InvalidParameterException', 'maxResults must be between 1 and 100');
  }
  const start = Number(params.nextToken ?? 0);
  const end = start + Math.min(wanted, pageSize);
  return { body: { [key]: items.slice(start, end), nextToken: end < items.length ? `${end}` : null } };
}
