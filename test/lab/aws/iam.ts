import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pipeline } from '../pipeline.ts';

export const ACCOUNT = '111122223333';

/** Keys, and whom they stand for. */
export interface Identity {
  /** What GetCallerIdentity answers. */
  readonly arn: string;
  /** The IAM user or role behind `arn`, path included. */
  readonly principal: string;
  readonly userId: string;
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  /** Epoch milliseconds. Set it to end a session early. */
  expiresAt?: number | undefined;
  /** The expiry that STS stated, where that is earlier than `expiresAt`. */
  readonly statedExpiry?: number | undefined;
  /** The keys as `AWS_*` variables. */
  readonly env: Record<string, string>;
}

export interface Placement {
  account?: string;
  /** With both slashes, as in `/teams/platform/`. */
  path?: string;
}

export interface RoleOptions extends Placement {
  /** Users and roles that may assume the role. */
  trusts?: { readonly arn: string }[];
  externalId?: string;
  /** The tokens that AssumeRoleWithWebIdentity accepts. */
  webIdentityTokens?: string[];
  /** The job whose assertions AssumeRoleWithWebIdentity accepts. */
  federation?: Pipeline;
  /** The audience that those must have. */
  audience?: string;
  maxSessionSeconds?: number;
  /** Ends sessions sooner than the 15 minutes that STS allows. */
  sessionLifetimeMs?: number;
  /** STS states this lifetime, and `endSessions` enforces it, so that load cannot end a session by accident. */
  statedLifetimeMs?: number;
}

export interface Role extends RoleOptions {
  readonly name: string;
  readonly arn: string;
  readonly id: string;
}

export type Iam = ReturnType<typeof createIam>;

export function createIam(partition: string, now: () => number) {
  const identities = new Map<string, Identity>();
  const roles = new Map<string, Role>();
  const denials = new Set<{ principal: string; action: string }>();
  const arnOf = (kind: string, name: string, { account = ACCOUNT, path = '/' }: Placement) =>
    `arn:${partition}:iam::${account}:${kind}${path}${name}`;

  function issueKeys(
    owner: Pick<Identity, 'arn' | 'principal' | 'userId' | 'expiresAt' | 'statedExpiry'>,
  ): Identity {
    const sessionToken = owner.expiresAt === undefined ? undefined : randomBytes(100).toString('base64');
    const accessKeyId = uniqueId(sessionToken ? 'ASIA' : 'AKIA');
    const secretAccessKey = randomBytes(30).toString('base64');
    const env = {
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      ...(sessionToken && { AWS_SESSION_TOKEN: sessionToken }),
    };
    const identity = { ...owner, accessKeyId, secretAccessKey, sessionToken, env };
    identities.set(accessKeyId, identity);
    return identity;
  }

  return {
    /** By access key id. Delete one to revoke it. */
    identities,
    /** By ARN. */
    roles,

    addUser(name: string, placement: Placement = {}): Identity {
      const arn = arnOf('user', name, placement);
      return issueKeys({ arn, principal: arn, userId: uniqueId('AIDA') });
    },

    addRole(name: string, options: RoleOptions = {}): Role {
      const role = { ...options, name, arn: arnOf('role', name, options), id: uniqueId('AROA') };
      roles.set(role.arn, role);
      return role;
    },

    /** Temporary keys for a role, as SSO, a container or an instance would hand them out. */
    startSession(role: Role, { name = 'session', lifetimeMs = 3_600_000 } = {}): Identity {
      return issueKeys({
        arn: `arn:${partition}:sts::${role.account ?? ACCOUNT}:assumed-role/${role.name}/${name}`,
        principal: role.arn,
        userId: `${role.id}:${name}`,
        expiresAt: now() + Math.min(lifetimeMs, role.sessionLifetimeMs ?? lifetimeMs),
        statedExpiry: role.statedLifetimeMs && now() + role.statedLifetimeMs,
      });
    },

    /** STS and EKS answer `ExpiredToken` to these keys from now on, and so to the tokens that they signed. */
    endSession(session: Identity): void {
      if (!session.sessionToken)
        throw new Error('Permanent keys have no session. Delete them from `identities`');
      session.expiresAt = now();
    },

    /** Waits until every session so far has passed its stated expiry, and ends those that have one. */
    async endSessions(): Promise<void> {
      const ending = [...identities.values()].filter(({ statedExpiry }) => statedExpiry);
      await sleep(Math.max(0, ...ending.map(({ statedExpiry = 0 }) => statedExpiry - now() + 10)));
      for (const session of ending) session.expiresAt = session.statedExpiry;
    },

    /** Takes a permission such as `eks:DescribeCluster` from a user or role, until the result is called. */
    deny(who: Identity | Role, action: string): () => void {
      const denial = { principal: 'principal' in who ? who.principal : who.arn, action };
      denials.add(denial);
      return () => void denials.delete(denial);
    },

    /** No policy can deny GetCallerIdentity. */
    isDenied: ({ principal }: Identity, action: string) =>
      action !== 'sts:GetCallerIdentity' &&
      [...denials].some((denial) => denial.principal === principal && denial.action === action),
  };
}

function uniqueId(prefix: string): string {
  return prefix + randomBytes(8).toString('hex').toUpperCase();
}
