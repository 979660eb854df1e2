/** One error or warning of Terraform's, with colour, gutters and wrapping taken out. */
export interface Diagnostic {
  readonly severity: 'error' | 'warning';
  readonly summary: string;
  readonly detail: string;
  /** The resource instance, or provider configuration, that it is about. */
  readonly address: string | null;
  /** Set when the address was read off the block's header, as before 0.15, and so lacks module and key. */
  readonly addressIsPartial?: true | undefined;
  readonly file?: string | undefined;
  readonly line?: number | undefined;
  /** The Terragrunt unit, in a log that names one. */
  readonly unit?: string | undefined;
}

/** A step that Terraform reports for one resource instance. */
export interface Progress {
  readonly address: string;
  readonly action: 'create' | 'update' | 'delete' | 'read' | 'refresh' | 'import';
  readonly stage: 'started' | 'completed';
  /** The object's ID, where the line has it. */
  readonly id?: string | undefined;
}

export interface Listeners {
  diagnostic?(diagnostic: Diagnostic): void;
  progress?(progress: Progress): void;
  /** Terraform says that it was asked to stop. */
  interrupt?(): void;
}
