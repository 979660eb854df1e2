import type { CloudName, ClusterDescription } from '../../clouds/cloud.ts';
import type { ProbeResult } from '../../kubernetes/api.ts';

/** What tfauth established about one provider block. Whatever is absent is not known. */
export interface Evidence {
  /** The block, with its file and line. */
  readonly provider: string;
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
  /** The command of the block's own exec plugin. */
  readonly plugin?: string | undefined;
  /** The aws provider's principal, when the block's own plugin signs as somebody else. */
  readonly otherSigner?: { readonly principal: string; readonly isAccepted: boolean } | undefined;
  readonly cloudInfo?: CloudClusterInfo | undefined;
  readonly hasAwsAuth?: boolean | undefined;
  /** The resource that the host comes from, when a plan would create or replace it. */
  readonly upcoming?: { readonly address: string; readonly action: 'created' | 'replaced' } | undefined;
  /** When the cluster is gone: the resources in state that were in it. */
  readonly objects?: readonly string[] | undefined;
}

/** What the cloud says of a block's cluster. */
export interface CloudClusterInfo {
  readonly cloud: CloudName;
  readonly name?: string | undefined;
  /** `absent` when the cloud knows no such cluster, `elsewhere` when it may have been the wrong place to ask. */
  readonly cluster?: ClusterDescription | 'absent' | 'elsewhere' | undefined;
  /** The cloud was asked in the account, project or subscription where state has the cluster. */
  readonly isRecordedPlace?: boolean | undefined;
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
