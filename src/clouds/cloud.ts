import type { Environment } from '../base/environment.ts';
import type { ClusterEntry } from '../base/settings/cluster-entry.ts';

export type CloudName = ClusterEntry['cloud'];

/** What tfauth knows of a cloud without loading its SDK. */
export interface Cloud {
  readonly name: CloudName;
  /** Matches this cloud's tokens and no others. Written for both RE2 and JavaScript. */
  readonly tokenPattern: string;
  /** How long a fresh token usually lives, in milliseconds. */
  readonly tokenLifetime: number;
  /** The types of the Terraform providers that log in to this cloud, the usual one first. */
  readonly providerTypes: readonly string[];
  /** The arguments of those providers that decide the identity, or how the cloud is reached. */
  readonly identityArguments: ArgumentSchema;
  /** Data sources and ephemeral resources that hand out a token. */
  readonly tokenSources: readonly TokenSource[];
  /** Types of the data sources and resources that describe a cluster. */
  readonly clusterTypes: readonly string[];
  /** Types of the resources that give an identity access to a cluster. */
  readonly grantTypes: readonly string[];
  /** What the token says of itself. The token is untrusted; this never throws. */
  read(token: string): TokenFacts;
  /** A settings entry as provider arguments. */
  pin(entry: ClusterEntry): Pin;
  load(): Promise<CloudClient>;
}

/**
 * Attributes, and nested blocks with their own attributes. A `secret` never reaches a file or an argv, nor does
 * a `url` that may hold a password.
 */
export interface ArgumentSchema {
  readonly [name: string]: 'plain' | 'secret' | 'url' | ArgumentSchema;
}

export interface TokenSource {
  readonly type: string;
  readonly tokenAttribute: string;
  /** Attributes of the source that minting needs, by their key in `ClusterRef`. */
  readonly cluster: { readonly [key in keyof ClusterRef]?: string };
  /** Set when the token is another account's than its provider's: the source's arguments that say whose. */
  readonly identityArguments?: Readonly<Record<string, 'plain'>>;
}

export interface Pin {
  readonly arguments: Identity['arguments'];
  readonly cluster: ClusterRef;
  /** False when the entry only says where the cluster is, and leaves open who logs in. */
  readonly choosesPrincipal: boolean;
}

/** Everything that decides who a cloud provider logs in as. */
export interface Identity {
  /**
   * The provider block's `identityArguments` as Terraform evaluated them, and not yet validated: any may be
   * absent, null or empty, a boolean may be a string, and a nested block is a list of objects.
   * `token_source` holds the `identityArguments` of a token source that has some.
   */
  readonly arguments: Readonly<Record<string, unknown>>;
  /** The environment that Terraform runs in. Clouds read this, never `process.env`. */
  readonly env: Environment;
  /** Terraform's working folder, for relative paths and credential programs. */
  readonly cwd: string;
}

export interface ClusterRef {
  readonly name?: string | undefined;
  readonly host?: string | undefined;
  /** An AWS region, a GKE location or an Azure resource group. */
  readonly location?: string | undefined;
}

export interface CloudRequest {
  readonly identity: Identity;
  readonly cluster: ClusterRef;
  readonly signal: AbortSignal;
  /** The token that the caller has already. A login that has only this one to give rejects. */
  readonly replacing?: string | undefined;
}

/** Times are milliseconds since the epoch. */
export interface TokenFacts {
  readonly issuedAt?: number | undefined;
  readonly expiresAt?: number | undefined;
  /** Who the token stands for. */
  readonly principal?: Principal | undefined;
  /** Two tokens with one signer stand for one principal. Never shown. */
  readonly signer?: string | undefined;
}

export interface Principal {
  /** Equal for one principal, however it logged in: a role's ARN without the session, an object ID. */
  readonly id: string;
  /** What a person would recognise. */
  readonly label: string;
}

export interface AccessToken {
  readonly token: string;
  /** When the cluster stops accepting it, with no margin; never later than the session that signed it. */
  readonly expiresAt: number;
  /** Set when the login behind the token ends at a known time and cannot be renewed. */
  readonly loginEndsAt?: number | undefined;
}

export interface MintedToken extends AccessToken {
  readonly issuedAt: number;
  /** Set when the working folder may have decided the identity: a relative path, a credential program. */
  readonly folderBound?: boolean | undefined;
  /** The name that the token signs, so that those who share it need not search for the cluster. */
  readonly clusterName?: string | undefined;
}

/** A token's standing with its cloud. `dead` is only ever the cloud's own word. */
export type TokenInfo = TokenFacts & { readonly expired: boolean };

export interface ClusterDescription {
  readonly name: string;
  readonly host?: string | undefined;
  /** PEM. */
  readonly ca?: string | undefined;
  /** The cloud's own word, such as `ACTIVE` or `DELETING`. */
  readonly status: string;
  readonly publicEndpoint?: boolean | undefined;
  /** Present when the public endpoint answers only these ranges. */
  readonly allowedRanges?: readonly string[] | undefined;
}

/** Every method rejects with a `TfauthError` that names the cause and the remedy, and holds no secret. */
export interface CloudClient {
  /** A token as new as the cloud will give. Logins behind it are cached and renewed as needed. */
  mint(request: CloudRequest): Promise<MintedToken>;
  /** Asks the cloud about any token, at the cloud's own endpoint and never at one that only the token names. */
  identify(token: string, request: CloudRequest): Promise<TokenInfo>;
  /** Finds the cluster by name, else by host. Undefined when the cloud says that there is none. */
  describe(request: CloudRequest): Promise<ClusterDescription | undefined>;
}
