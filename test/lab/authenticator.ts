/** What a cloud says of a bearer token. A refusal may still know whose token it was. */
export type Verdict =
  | { readonly user: string; readonly groups?: readonly string[]; readonly issuedAt?: number }
  | { readonly refused: string; readonly user?: string | undefined };

/** Plugs a cloud into the cluster's token webhook. Gives `undefined` for another cloud's token. */
export type Authenticator = (token: string) => Verdict | undefined | Promise<Verdict | undefined>;
