// What a cluster's answer establishes about a release: installed, gone or not known, and why.
import { isSameHost } from '../../../kubernetes/api.ts';

/** Why a provider cannot read its releases. */
export interface Fault {
  /** A sentence with no full stop. */
  readonly text: string;
  /** The error that the provider should have given, which decides the cause in the diagnosis and the report. */
  readonly summary: string;
  /** Nothing answered, not even with a certificate. */
  readonly isUnreachable?: boolean;
  /** The host replied, with a refusal or an error. */
  readonly hasAnswered?: boolean;
  /** It was met without tfauth's plugin, which may yet give the provider a better token. */
  readonly mayBeCured?: boolean;
  /** Asking the cloud about this fault may find its remedy. */
  readonly needsDiagnosis?: true;
}

/** What is established about one release. `fault` is set beside an answer that only another credential got. */
export type Answer = { readonly host?: string | undefined } & (
  | { readonly kind: 'gone'; readonly fault?: undefined }
  /**
   * `records` are the UIDs of Helm's records; `isUpgraded` says that one is of a later revision than the first.
   * An answer through the provider has neither.
   */
  | {
      readonly kind: 'running';
      readonly records?: readonly string[];
      readonly isUpgraded?: boolean;
      readonly fault?: Fault | undefined;
    }
  | { readonly kind: 'failed'; readonly fault: Fault }
  /** tfauth has no way to ask. `isClusterDestroyed` says that this run has left nothing to ask. */
  | {
      readonly kind: 'unknown';
      readonly why: string;
      readonly isClusterDestroyed?: true;
      readonly fault?: undefined;
    }
);

export function isAnswered(answer: Answer | undefined): boolean {
  return answer?.kind === 'gone' || answer?.kind === 'running';
}

/** Whether a later answer says more than an earlier one. Only another cluster's can put a "gone" in doubt. */
export function supersedes(later: Answer, earlier: Answer | undefined): boolean {
  if (earlier?.kind !== 'gone') return later.kind !== 'unknown';
  return later.host !== undefined && !isSameHost(later.host, earlier.host);
}

export function unknown(why: string): Answer {
  return { kind: 'unknown', why };
}
