import { randomUUID } from 'node:crypto';
import type { Pipeline } from '../pipeline.ts';
import { createIssuer, seconds } from './jwt.ts';

export const AKS_AUDIENCE = '6dae42f8-4368-4678-94ff-3960e28e3630';
export const EXCHANGE_AUDIENCE = 'api://AzureADTokenExchange';
/** Entra dates a token five minutes before it was made. */
export const BACKDATING = 300_000;

export interface Application {
  readonly clientId: string;
  /** The user name that an AKS cluster gives it. */
  readonly objectId: string;
  readonly secret: string;
  /** The subject that its federated credential trusts. */
  readonly subject: string;
  /** What its CI jobs show to get an assertion. */
  readonly requestToken: string;
  readonly serviceConnectionId: string;
  /** PEM. */
  certificate?: string;
  /** Its `az` profile comes from `az login --identity`. */
  isMachine?: boolean;
  /** The job whose assertions its federated credential trusts too. */
  pipeline?: Pipeline;
}

export type Method = 'secret' | 'certificate' | 'assertion' | 'managed identity' | 'cli';
export type Tenant = ReturnType<typeof createTenant>;

/** What the mocks share: the directory, the signing keys, and a record of what was issued. */
export function createTenant() {
  const [tenantId, subscriptionId] = [randomUUID(), randomUUID()];
  const entra = createIssuer(`https://sts.azure.test/${tenantId}/`);
  const federation = createIssuer('https://ci.test');
  const applications: Application[] = [];
  /** In milliseconds, read at each issue. `token` is for the AKS audience; other tokens live an hour. */
  const lifetimes = { token: 3_600_000, assertion: 300_000 };
  const issued: { clientId: string; method: Method; audience: string; token: string; expiresAt: number }[] =
    [];
  /** Each assertion that Entra accepted. */
  const exchanged: { assertion: string; audience: string; expiresAt: number }[] = [];
  const spent = new Set<string>();
  const ended = new Set<unknown>();
  const denials = new Set<{ objectId: string; action: string }>();
  return {
    tenantId,
    subscriptionId,
    entra,
    federation,
    applications,
    lifetimes,
    issued,
    exchanged,
    /** Ends the life of every assertion used so far. Later ones live on, so load cannot expire one. */
    expireAssertions() {
      for (const { assertion } of exchanged) spent.add(assertion);
    },
    isSpent: (assertion: string) => spent.has(assertion),
    /**
     * Entra and `az` give the application no more tokens. Those that it has count as expired, which spares a test
     * the hour for which they would really live on.
     */
    endSession: ({ objectId }: Application) => void ended.add(objectId),
    hasEnded: (objectId: unknown) => ended.has(objectId),
    /** Takes an action such as `Microsoft.ContainerService/managedClusters/read` away, until the result is called. */
    deny({ objectId }: Application, action: string): () => void {
      const denial = { objectId, action };
      denials.add(denial);
      return () => void denials.delete(denial);
    },
    isDenied: (objectId: unknown, action: string) =>
      [...denials].some((denial) => denial.objectId === objectId && denial.action === action),
    addApplication(): Application {
      const application = {
        clientId: randomUUID(),
        objectId: randomUUID(),
        secret: `secret~${randomUUID()}+&=`,
        subject: `repo:example/${randomUUID()}`,
        requestToken: `job-${randomUUID()}`,
        serviceConnectionId: randomUUID(),
      };
      applications.push(application);
      return application;
    },
    assertion: ({ subject }: Application, lifetime = lifetimes.assertion, aud = EXCHANGE_AUDIENCE) =>
      federation.sign({ aud, sub: subject, exp: seconds(Date.now() + lifetime) }),
    token({ clientId, objectId }: Application, method: Method = 'secret', audience = AKS_AUDIENCE) {
      const now = seconds(Date.now());
      const expiresIn = audience === AKS_AUDIENCE ? seconds(lifetimes.token) : 3600;
      const iat = now - seconds(BACKDATING);
      const times = { iat, nbf: iat, exp: now + expiresIn };
      const token = entra.sign({ aud: audience, ...times, appid: clientId, oid: objectId, tid: tenantId });
      const expiresAt = times.exp * 1000;
      issued.push({ clientId, method, audience, token, expiresAt });
      return { token, expiresIn, expiresAt };
    },
  };
}
