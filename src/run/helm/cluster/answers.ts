// What a cluster's answer establishes about a release: installed, gone or not known, and why.

/** Why a provider cannot read its releases. */
export interface Fault {
  /** A sentence with no full stop. */
  readonly text: string;
  /** The error that the provider should have given, which decides the cause in the diagnosis and the report. */
  readonly summary: string;
  readonly isUnreachable?: true;
  /** Asking the cloud about this fault may find its remedy. */
  readonly needsDiagnosis?: true;
}

/** What is established about one release. `fault` is set beside an answer that only another credential got. */
export type Answer = { readonly host?: string | undefined } & (
  | { readonly kind: 'gone'; readonly fault?: undefined }
  /** `records` are the UIDs of Helm's records; `isUpgraded` says that one is of a later revision than the first. */
  | {
      readonly kind: 'running';
      readonly records: readonly string[];
      readonly isUpgraded: boolean;
      readonly fault?: Fault | undefined;
    }
  | { readonly kind: 'failed'; readonly fault: Fault }
  /** tfauth has no way to ask, although the provider may have one. */
  | { readonly kind: 'unknown'; readonly why: string; readonly fault?: undefined }
);

export function isAnswered(answer: Answer | undefined): boolean {
  return answer?.kind === 'gone' || answer?.kind === 'running';
}

export function unknown(why: string): Answer {
  return { kind: 'unknown', why };
}
