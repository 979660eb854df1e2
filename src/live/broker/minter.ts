import { createHash } from 'node:crypto';
import { cached } from '../../base/cached.ts';
import { formatDuration, SECOND } from '../../base/duration.ts';
import { whenGuestEnds } from '../../base/process/guest.ts';
import type { Reporter } from '../../base/reporter.ts';
import type {
  Cloud,
  CloudRequest,
  ClusterRef,
  Identity,
  MintedToken,
  TokenFacts,
  TokenInfo,
} from '../../clouds/cloud.ts';
import { announceEnd } from '../../clouds/login-end.ts';
import { clientOf } from '../../clouds/registry.ts';
import { PrincipalCheck } from './principal-check.ts';

/** One identity, for one cluster. */
export interface Target {
  readonly cloud: Cloud;
  readonly identity: Identity;
  readonly cluster: ClusterRef;
  readonly replacing?: CloudRequest['replacing'];
}

export interface CachedToken extends MintedToken {
  /** `expiresAt`, or earlier where the user has limited the lifetime. */
  readonly validUntil: number;
}

/** Tokens shared between processes, such as Terragrunt's units. */
export interface TokenPool {
  /** Returns a pooled token for this key that was issued after `since`, or else the result of `mint`. */
  obtain(key: string, since: number, mint: () => Promise<MintedToken>): Promise<MintedToken>;
}

const CALL_TIMEOUT = 20 * SECOND;
/** Variables that differ between providers or units and affect no login. A credential program may read any other. */
const IRRELEVANT =
  /^(TF_(?!AWS_)|TFAUTH_|TG_|TERRAGRUNT_|PLUGIN_|KUBERNETES_EXEC_INFO$|KUBE_|KUBECONFIG$|TRACEPARENT$|(OLD)?PWD$|SHLVL$|_$)/;

/** Mints once for each identity, however many providers ask. */
export class Minter {
  readonly #tokens = new Map<string, CachedToken>();
  readonly #minting = new Map<string, Promise<CachedToken>>();
  readonly #tokenInfos = new Map<string, Promise<TokenInfo>>();
  readonly #principalChecks = new Map<string, PrincipalCheck>();
  readonly #clusterNames = new Map<string, string>();
  readonly #keptFresh = new Set<string>();

  constructor(
    private readonly lifetimeLimit: number | undefined,
    private readonly reporter: Reporter,
    private readonly pool?: TokenPool,
  ) {}

  timing(cloud: Cloud): Timing {
    return new Timing(cloud, this.lifetimeLimit);
  }

  /** The last token minted for the target, even if it has expired. */
  cached(target: Target): CachedToken | undefined {
    return this.#tokens.get(keyOf(target, target.identity.cwd));
  }

  /** Returns the cached token until it is due for renewal. With `fresh`, always mints. */
  obtain(target: Target, fresh = false): Promise<CachedToken> {
    const key = keyOf(target, target.identity.cwd);
    const last = this.#tokens.get(key);
    if (last && !fresh && last.validUntil - Date.now() > this.timing(target.cloud).margin + SECOND) {
      return Promise.resolve(last);
    }
    const mint = () => this.#mint(target, key, fresh).finally(() => this.#minting.delete(key));
    return cached(this.#minting, key, mint);
  }

  /**
   * Renews the target's token even while no provider asks, so that one that asks during a cloud outage still gets a
   * valid token. It stops when the last token expires, and does not keep the process running.
   */
  keepFresh(target: Target): void {
    const key = keyOf(target, target.identity.cwd);
    const life = (this.#tokens.get(key)?.validUntil ?? 0) - Date.now();
    if (life <= 0 || this.#keptFresh.has(key)) return;
    this.#keptFresh.add(key);
    const renew = async () => {
      // The next provider to ask meets the same failure, and reports it.
      await this.obtain(target).catch(() => {});
      this.#keptFresh.delete(key);
      this.keepFresh(target);
    };
    const { margin, pause } = this.timing(target.cloud);
    const timer = setTimeout(renew, Math.max(life - margin, pause)).unref();
    whenGuestEnds(() => clearTimeout(timer));
  }

  /** Asks the cloud about a token. Answers are cached, and failures are not. */
  identify(token: string, target: Target): Promise<TokenInfo> {
    const tokenInfo =
      this.#tokenInfos.get(token) ??
      clientOf(target.cloud).then((client) => client.identify(token, this.#requestFor(target)));
    this.#tokenInfos.set(token, tokenInfo);
    tokenInfo.catch(() => this.#tokenInfos.delete(token));
    return tokenInfo;
  }

  async #mint(target: Target, key: string, fresh: boolean): Promise<CachedToken> {
    const timing = this.timing(target.cloud);
    const mint = async () => (await clientOf(target.cloud)).mint(this.#requestFor(target));
    const since = Date.now() - (fresh ? timing.pause : timing.margin);
    const minted = await (this.pool ? this.pool.obtain(keyOf(target), since, mint) : mint());
    if (minted.clusterName) this.#clusterNames.set(key, minted.clusterName);
    await this.#principalCheckOf(target, key).admit(minted.token);
    const token = { ...minted, validUntil: timing.expiryOf(minted) ?? minted.expiresAt };
    this.#tokens.set(key, token);
    this.#report(token, target.cloud);
    return token;
  }

  #requestFor(target: Target): CloudRequest {
    const name = this.#clusterNames.get(keyOf(target, target.identity.cwd));
    return requestFor(name ? { ...target, cluster: { ...target.cluster, name } } : target);
  }

  #principalCheckOf(target: Target, key: string): PrincipalCheck {
    const identify = async (token: string) => (await this.identify(token, target)).principal;
    return cached(this.#principalChecks, key, () => new PrincipalCheck(target.cloud, identify));
  }

  #report({ validUntil, loginEndsAt, loginRemedy }: CachedToken, cloud: Cloud): void {
    const name = cloud.name.toUpperCase();
    this.reporter.debug(
      `minted a token for ${name}; it has ${formatDuration(validUntil - Date.now())} to live`,
    );
    if (loginEndsAt === undefined) return;
    const label = `the cloud login behind the ${name} token`;
    announceEnd(this.reporter, { cloud: cloud.name, label, endsAt: loginEndsAt, remedy: loginRemedy });
  }
}

/** A token's lifetime, and the margins that scale with it. Times are milliseconds. */
export class Timing {
  readonly lifetime: number;

  constructor(
    private readonly cloud: Cloud,
    private readonly limit: number | undefined,
  ) {
    this.lifetime = Math.min(cloud.tokenLifetime, limit ?? Number.POSITIVE_INFINITY);
  }

  /** Renewal starts this early, which is also the longest outage of the cloud that goes unnoticed. */
  get margin(): number {
    return this.lifetime / 3;
  }

  /** The pause between tries to renew. */
  get pause(): number {
    return this.lifetime / 30;
  }

  expiryOf({ issuedAt, expiresAt }: TokenFacts): number | undefined {
    const made = issuedAt ?? (expiresAt === undefined ? undefined : expiresAt - this.cloud.tokenLifetime);
    if (this.limit === undefined || made === undefined) return expiresAt;
    return Math.min(made + this.limit, expiresAt ?? Number.POSITIVE_INFINITY);
  }

  /** The expiry to advertise. client-go keeps no margin of its own, and does not replay a refused request. */
  renewAt(validUntil: number | undefined, now: number): number {
    if (validUntil === undefined) return now + this.pause;
    return Math.min(Math.max(validUntil - this.margin, now + this.pause), validUntil - this.pause / 2);
  }
}

export function requestFor({ identity, cluster, replacing }: Target): CloudRequest {
  return { identity, cluster, replacing, signal: AbortSignal.timeout(CALL_TIMEOUT) };
}

export function keyOf({ cloud, identity, cluster }: Target, folder?: string): string {
  const env = Object.entries(identity.env).filter(
    ([name, value]) => value !== undefined && !IRRELEVANT.test(name),
  );
  const where = [cluster.name ?? cluster.host, cluster.location];
  const whole = [cloud.name, where, byName(Object.entries(identity.arguments)), byName(env), folder];
  return createHash('sha256').update(JSON.stringify(whole)).digest('hex');
}

function byName<Entry extends readonly [string, unknown]>(entries: Entry[]): Entry[] {
  return entries.sort(([a], [b]) => (a < b ? -1 : 1));
}
