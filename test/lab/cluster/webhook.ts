import { createHash } from 'node:crypto';
import type { Authenticator, Verdict } from '../authenticator.ts';
import type { Reply, Request } from '../serve.ts';

/** One question from the API server. It remembers a good token for 10 s, so not every request causes one. */
export interface Review {
  readonly token: string;
  readonly at: number;
  readonly user?: string | undefined;
  readonly issuedAt?: number | undefined;
  readonly refused?: string;
}

/** The token webhook, through which a managed cluster asks its cloud who holds a token. */
export function createWebhook(authenticators: readonly Authenticator[]) {
  const reviews: Review[] = [];
  let cutOff = Number.NEGATIVE_INFINITY;
  const isCutOff = ({ token, issuedAt }: Review) =>
    (issuedAt ?? reviews.find((first) => first.token === token)?.at ?? Date.now()) <= cutOff;

  async function ask(token: string): Promise<Verdict> {
    for (const authenticate of authenticators) {
      const verdict = await authenticate(token);
      if (verdict) return verdict;
    }
    return { refused: 'not a token of this cloud' };
  }

  async function handle({ body }: Request): Promise<Reply> {
    const { apiVersion, kind, spec } = JSON.parse(body);
    const review = { token: spec.token, at: Date.now(), ...(await ask(spec.token)) };
    if (!('refused' in review) && isCutOff(review)) Object.assign(review, { refused: 'expired' });
    reviews.push(review);
    const status =
      'refused' in review
        ? { authenticated: false }
        : {
            authenticated: true,
            user: { username: review.user, groups: review.groups, uid: tokenId(review.token) },
          };
    return { body: { apiVersion, kind, status } };
  }

  return {
    handle,
    reviews,
    /** The tokens that were once accepted, and that their cloud now refuses. */
    async endedTokens(): Promise<string[]> {
      const accepted = [...new Set(reviews.filter(({ refused }) => !refused).map(({ token }) => token))];
      const verdicts = await Promise.all(accepted.map(ask));
      return accepted.filter((_, at) => 'refused' in (verdicts[at] ?? {}));
    },
    /** Refuses tokens issued up to `time` from now on, and gives those that were once accepted. */
    expireUpTo(time: number): Set<string> {
      cutOff = Math.max(cutOff, time);
      return new Set(reviews.filter((each) => !each.refused && isCutOff(each)).map(({ token }) => token));
    },
  };
}

/** Stands for a token in the audit log. */
export function tokenId(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}
