import type { Environment } from '../base/environment.ts';
import type { ClusterEntry } from '../base/settings/cluster-entry.ts';

export type CloudName = ClusterEntry['cloud'];

/** What tfauth knows of a cloud without loading its SDK. */
export interface Cloud {
  readonly name: CloudName;
  /** Matches this cloud's tokens and no others. It must be valid in both RE2 and JavaScript. */
  readonly tokenPattern: string;
  /** How long a fresh token usually lives, in milliseconds. */
  readonly tokenLifetime: number;
  /** The types of the Terraform providers that log in to this cloud, the usual one first. */
  readonly providerTypes: readonly string[];
  /** The arguments of those providers that decide the identity, or how the cloud is reached. */
  readonly identityArguments: ArgumentSchema;
  /** Data sources and ephemeral resources that return a token. */
  readonly tokenSources: readonly TokenSource[];
  /** Types of the data sources and resources that describe a cluster. */
  readonly clusterTypes: readonly string[];
  /** Types of the resources that give an identity access to a cluster. */
  readonly grantTypes: readonly string[];
  /** Reads what the token says of itself. The token is untrusted, and this never throws. */
  read(token: string): TokenFacts;
  /** Translates an entry of `.tfauth.yaml` into provider arguments. */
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
  /** The arguments that name the token's account, where that differs from the provider's. */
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
  /** The token that the caller already has. Minting rejects if this fixed token is the only one available. */
  readonly replacing?: string | undefined;
}

/** Times are milliseconds since the epoch. */
export interface TokenFacts {
  readonly issuedAt?: number | undefined;
  readonly expiresAt?: number | undefined;
  /** Who the token stands for. */
  readonly principal?: Principal | undefined;
  /** Two tokens with one signer have one principal. The signer is never shown. */
  readonly signer?: string | undefined;
}

export interface Principal {
  /** The same however the principal logged in, such as a role's ARN without its session, or an object ID. */
  readonly id: string;
  /** The name to show in messages. */
  readonly label: string;
}

export interface AccessToken {
  readonly token: string;
  /** When the token stops being accepted, with no margin. It never outlives the credentials that signed it. */
  readonly expiresAt: number;
  /** When the user must log in again, if the credentials expire at a known time and cannot be renewed. */
  readonly loginEndsAt?: number | undefined;
  /** Set on a token that was kept from an earlier request. */
  readonly issuedAt?: number | undefined;
}

export interface MintedToken extends AccessToken {
  readonly issuedAt: number;
  /** What to do about `loginEndsAt`, on one line. */
  readonly loginRemedy?: string | undefined;
  /** Whether the working folder may have decided the principal, by a relative path or a credential program. */
  readonly folderBound?: boolean | undefined;
  /** The cluster name that the token signs, so that runs which share the token need not look it up. */
  readonly clusterName?: string | undefined;
}

/** What a cloud says about a token. `expired` is true only if the cloud itself says so. */
export type TokenInfo = TokenFacts & { readonly expired: boolean };

export interface ClusterDescription {
  readonly name: string;
  readonly host?: string | undefined;
  /** The CA certificate as PEM. */
  readonly ca?: string | undefined;
  /** The status as the cloud reports it, such as `ACTIVE` or `DELETING`. */
  readonly status: string;
  readonly publicEndpoint?: boolean | undefined;
  /** Present when the public endpoint answers only these ranges. */
  readonly allowedRanges?: readonly string[] | undefined;
  /** The cloud's whole name for the cluster: its ARN or ID. */
  readonly id?: string | undefined;
  /** On AKS: how the cluster checks the rights of Entra identities, if it takes them. */
  readonly entra?: 'azure-rbac' | 'kubernetes-rbac' | 'off' | undefined;
}

/**
 * Every method rejects with a `TfauthError` that names the cause and the remedy, and holds no secret. It is a
 * `LoginEndedError` when the cloud says that the login is over.
 */
export interface CloudClient {
  /** Returns the newest token that the cloud will give. The credentials behind it are renewed as needed. */
  mint(request: CloudRequest): Promise<MintedToken>;
  /** Asks the cloud about any token, at the cloud's own endpoint and never at one that only the token names. */
  identify(token: string, request: CloudRequest): Promise<TokenInfo>;
  /** Finds the cluster by name, else by host. Returns undefined when the cloud says that there is none. */
  describe(request: CloudRequest): Promise<ClusterDescription | undefined>;
  /** Resolves if the cloud still accepts the identity's login. It needs no cluster. */
  checkLogin(request: CloudRequest): Promise<void>;
  /** If the login is a short-lived assertion, exchanges it now, and keeps the result for later requests. */
  logInEarly(request: CloudRequest): Promise<void>;
}
