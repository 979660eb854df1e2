import type { Cloud, TokenFacts } from '../../clouds/cloud.ts';

/** A token's life, and the margins that scale with it. Times are milliseconds. */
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

  /** The pause between attempts to renew. */
  get pause(): number {
    return this.lifetime / 30;
  }

  deathOf({ issuedAt, expiresAt }: TokenFacts): number | undefined {
    const made = issuedAt ?? (expiresAt === undefined ? undefined : expiresAt - this.cloud.tokenLifetime);
    if (this.limit === undefined || made === undefined) return expiresAt;
    return Math.min(made + this.limit, expiresAt ?? Number.POSITIVE_INFINITY);
  }

  /** The expiry to advertise. client-go keeps no margin of its own, and does not replay a refused request. */
  renewAt(diesAt: number | undefined, now: number): number {
    if (diesAt === undefined) return now + this.pause;
    return Math.min(Math.max(diesAt - this.margin, now + this.pause), diesAt - this.pause / 2);
  }
}
