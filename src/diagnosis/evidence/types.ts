import type { CloudName, ClusterDescription } from '../../clouds/cloud.ts';
import type { Remedy } from '../../clouds/login.ts';
import type { ProbeResult } from '../../kubernetes/api.ts';
import type { Grant } from '../history.ts';

/** What tfauth established about one provider block, or one call of kubectl or helm. Whatever is absent is not known. */
export interface Evidence {
  /** The block, with its file and line, or the call. */
  readonly provider: string;
  readonly isCall?: boolean | undefined;
  /** For a provider with no block: its source, and another source of the same name that has one. */
  readonly implicit?: { readonly source: string; readonly namesake?: string | undefined } | undefined;
  readonly at: number;
  readonly host?: string | undefined;
  /** The CA that the block trusts. */
  readonly ca?: string | undefined;
  /** Why the cluster was not asked. */
  readonly gap?: string | undefined;
  readonly cloud?: CloudName | undefined;
  readonly principal?: string | undefined;
  /** The token that the run used. */
  readonly token?: { readonly age: number; readonly isExpired: boolean } | undefined;
  /** Why the block has no live credentials, where it needs them. */
  readonly unprotected?: string | undefined;
  /** What the probe showed the cluster: `fresh` is a token just minted as the block's identity. */
  readonly credential?: 'fresh' | 'exec' | 'token' | 'certificate' | 'none' | undefined;
  readonly probe?: ProbeResult | undefined;
  /** Why no new credential could be had. */
  readonly loginProblem?: string | undefined;
  readonly endedLogin?: EndedLogin | undefined;
  /** The audience of an Entra token that is not for AKS. */
  readonly wrongAudience?: string | undefined;
  /** The namespaces that were asked about, when the identity has no right in any. */
  readonly withoutRightsIn?: readonly string[] | undefined;
  /** The command of the block's own exec plugin. */
  readonly plugin?: string | undefined;
  /** The aws provider's principal, when the block's own plugin signs as somebody else. */
  readonly otherSigner?: { readonly principal: string; readonly isAccepted: boolean } | undefined;
  readonly cloudInfo?: CloudClusterInfo | undefined;
  /** The ARN or ID that state has for the resource or data source that the host comes from. */
  readonly recordedId?: string | undefined;
  /** Terraform was asked to read that data source, and found no cluster. */
  readonly wasMissed?: boolean | undefined;
  /** The grants that the configuration has for the principal, and that a plan would create. */
  readonly missingGrants?: readonly Grant[] | undefined;
  readonly hasAwsAuth?: boolean | undefined;
  /** The resource that the host comes from, when a plan would create or replace it. */
  readonly upcoming?:
    | {
        readonly address: string;
        readonly action: 'created' | 'replaced';
        readonly reason?: string | undefined;
        /** State has it, so a plan creates it only because its provider did not find it. */
        readonly isInState?: boolean | undefined;
      }
    | undefined;
  /** The data source behind the host, when a plan puts off its read, and the changes that it waits for. */
  readonly deferred?: { readonly address: string; readonly awaited: readonly string[] } | undefined;
  /** Why the provider can have no host, whatever becomes of any cluster. */
  readonly lack?:
    | { readonly kind: 'block' | 'host' }
    | { readonly kind: 'settings'; readonly hasContext: boolean }
    | { readonly kind: 'file' | 'context'; readonly paths: readonly string[] }
    | undefined;
  /** When the cluster is gone: the resources in state that were in it. */
  readonly objects?: readonly string[] | undefined;
  /** The block may have had another cluster when some of those were made. */
  readonly mayHaveMoved?: boolean | undefined;
}

/** A login that its cloud says is over. */
export interface EndedLogin {
  readonly label?: string | undefined;
  readonly problem: string;
  readonly remedy: readonly Remedy[];
}

/** What the cloud says of a block's cluster. */
export interface CloudClusterInfo {
  readonly cloud: CloudName;
  readonly name?: string | undefined;
  /** `absent` when the cloud knows no such cluster, `elsewhere` when it may have been the wrong place to ask. */
  readonly cluster?: ClusterDescription | 'absent' | 'elsewhere' | undefined;
  /** The cloud was asked in the account, project or subscription where state has the cluster. */
  readonly isRecordedPlace?: boolean | undefined;
  /** The configuration manages the cluster, state no longer has it, and nothing in state points to another place. */
  readonly isOnlyPlace?: boolean | undefined;
  /** The data source and the resource that describe the cluster, without keys, whether or not state has them. */
  readonly recordAddresses?: readonly string[] | undefined;
  /** A state also records another cluster of this name. */
  readonly hasNamesake?: boolean | undefined;
  /** Where the cloud was asked about a cluster that it did not find, such as `account 111122223333, eu-west-1`. */
  readonly place?: string | undefined;
  /** Why the cloud did not say. */
  readonly problem?: string | undefined;
  readonly region?: string | undefined;
  readonly authenticationMode?: string | undefined;
  /** The ARN in the principal's access entry; null when it has none. */
  readonly entry?: string | null | undefined;
  /** The principal's ARN with its path, where the configuration has it. */
  readonly roleArn?: string | undefined;
}

/** A `helm_release`, and what Helm has recorded of it in the cluster. */
export interface ReleaseEvidence {
  readonly address: string;
  readonly name: string;
  readonly namespace: string;
  readonly isInState: boolean | undefined;
  /** The revisions, oldest first, or undefined when they could not be read. */
  readonly revisions: readonly Revision[] | undefined;
}

export interface Revision {
  readonly number: number;
  readonly status: string;
  readonly createdAt: number;
}
