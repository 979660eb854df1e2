import type { Reply, Request } from '../serve.ts';
import { answerAccess, type Policies } from './eks-access.ts';
import { advance, answerChange, create, type Update } from './eks-changes.ts';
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
  version: string;
  tags: Record<string, string>;
  /** What CreateCluster was sent, which DescribeCluster repeats. */
  settings: { roleArn?: string; resourcesVpcConfig?: object; kubernetesNetworkConfig?: object };
  updates: Update[];
  /** DeleteCluster has run its course. */
  isDeleted?: boolean;
  /** The access policies of each entry, by the entry's ARN. */
  policies: Policies;
  /** How long a policy takes to give its rights, after the API has associated it. */
  accessDelayMs: number;
  /** What the API's changes do to the API server, if the cluster has one. */
  server?: { stop(): void; setRights(arn: string, rights: 'admin' | 'read' | 'none', delayMs: number): void };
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
    version: '1.34',
    tags: {},
    settings: {},
    updates: [],
    policies: new Map(),
    accessDelayMs: 0,
    ...fields,
  };
}

const ENTRY = '/clusters/:name/access-entries/:principalArn';
const ROUTES = {
  ListClusters: 'GET /clusters',
  CreateCluster: 'POST /clusters',
  DescribeCluster: 'GET /clusters/:name',
  DeleteCluster: 'DELETE /clusters/:name',
  UpdateClusterVersion: 'POST /clusters/:name/updates',
  DescribeUpdate: 'GET /clusters/:name/updates/:updateId',
  ListTagsForResource: 'GET /tags/:resourceArn',
  TagResource: 'POST /tags/:resourceArn',
  UntagResource: 'DELETE /tags/:resourceArn',
  ListAccessEntries: 'GET /clusters/:name/access-entries',
  CreateAccessEntry: 'POST /clusters/:name/access-entries',
  DescribeAccessEntry: `GET ${ENTRY}`,
  DeleteAccessEntry: `DELETE ${ENTRY}`,
  ListAssociatedAccessPolicies: `GET ${ENTRY}/access-policies`,
  AssociateAccessPolicy: `POST ${ENTRY}/access-policies`,
  DisassociateAccessPolicy: `DELETE ${ENTRY}/access-policies/:policyArn`,
};

/** The action that a path asks for, if it is one of the EKS API's, with the names in the path. */
export function routeEks(method: string, path: string): { action: string; name?: string } | undefined {
  for (const [action, route] of Object.entries(ROUTES)) {
    const match = new RegExp(`^${route.replace(/:(\w+)/g, '(?<$1>[^/]+)')}/?$`).exec(`${method} ${path}`);
    const names = Object.entries(match?.groups ?? {}).map(([key, value]) => [key, decodeURIComponent(value)]);
    if (match) return { action, ...Object.fromEntries(names) };
  }
  return undefined;
}

export type Params = Readonly<Record<string, string | undefined>>;

interface Context {
  readonly partition: string;
  readonly pageSize: number;
  readonly request: Request;
  /** The IAM user or role that signed the request. */
  readonly caller: string;
}

/** Answers one action, given the clusters of the caller's account and region. */
export function answerEks(action: string, params: Params, own: EksCluster[], context: Context): Reply {
  const { partition, pageSize, request, caller } = context;
  const input = JSON.parse(request?.body || '{}');
  const described = (cluster: EksCluster) => ({ body: { cluster: describe(cluster, partition) } });
  if (action === 'CreateCluster') return described(create(own, input, caller));
  const visible = own.filter(({ awaitsCreation, isDeleted }) => !awaitsCreation && !isDeleted);
  if (action === 'ListClusters') {
    const names = visible.map(({ name }) => name);
    return page('clusters', names, params, pageSize);
  }
  const cluster = visible.find(
    (each) => each.name === params.name || arnOf(each, partition) === params.resourceArn,
  );
  if (!cluster) {
    throw new AwsError(404, 'ResourceNotFoundException', `No cluster found for name: ${params.name}.`);
  }
  if (action === 'DescribeCluster') {
    const reply = described(cluster);
    advance(cluster);
    return reply;
  }
  if (!action.includes('Access')) {
    const body = answerChange(action, cluster, params, input, request.url.searchParams);
    return body ? { body } : described(cluster);
  }
  if (cluster.authenticationMode === 'CONFIG_MAP') {
    const rule = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]";
    throw new AwsError(400, 'InvalidRequestException', `${rule} to perform this operation.`);
  }
  return action === 'ListAccessEntries'
    ? page('accessEntries', cluster.accessEntries, params, pageSize)
    : { body: answerAccess(action, cluster, { ...params, ...input }) };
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

function arnOf({ region, account, name }: EksCluster, partition: string): string {
  return `arn:${partition}:eks:${region}:${account}:cluster/${name}`;
}

function describe(cluster: EksCluster, partition: string): object {
  const { name, settings, endpointPublicAccess, endpointPrivateAccess, publicAccessCidrs } = cluster;
  const { endpoint, ca } = cluster.status === 'CREATING' ? {} : cluster;
  return {
    name,
    arn: arnOf(cluster, partition),
    createdAt: 1_700_000_000,
    version: cluster.version,
    status: cluster.status,
    tags: cluster.tags,
    roleArn: settings.roleArn,
    kubernetesNetworkConfig: {
      ipFamily: 'ipv4',
      serviceIpv4Cidr: '10.100.0.0/16',
      ...settings.kubernetesNetworkConfig,
    },
    endpoint,
    certificateAuthority: { data: ca && Buffer.from(ca).toString('base64') },
    accessConfig: { authenticationMode: cluster.authenticationMode },
    resourcesVpcConfig: {
      ...settings.resourcesVpcConfig,
      endpointPublicAccess,
      endpointPrivateAccess,
      publicAccessCidrs,
    },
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
