import type { ProviderSession } from '../../live/broker/broker.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { killedProviderMessages } from './killed-providers.ts';

/** A failure that tfauth saw and Terraform did not report. */
export interface GuardError {
  readonly message: string;
  /** The error that the provider should have given, for the diagnosis and the report. */
  readonly diagnostic: Diagnostic;
  /** The cause, where it is established so well that a diagnosis could only add a guess. */
  readonly explanation?: string | undefined;
}

export function guardError(message: string, address: string | null): GuardError {
  return { message, diagnostic: { severity: 'error', summary: 'Unauthorized', detail: '', address } };
}

/** One for each block whose provider tfauth ended. */
export function killedProviderErrors(sessions: readonly ProviderSession[], strict: boolean): GuardError[] {
  const guardErrors = sessions.flatMap((session) =>
    killedProviderMessages([session], strict).map((message) => guardError(message, addressOf(session.block))),
  );
  return [...new Map(guardErrors.map((each) => [each.message, each])).values()];
}

/** A provider configuration, as Terraform's errors and state name it. */
function addressOf(block: KubernetesBlock | undefined): string | null {
  // A bare "Unauthorized" counts as the cluster's only from these, or from nobody.
  if (!block || !['kubernetes', 'helm', 'kubectl'].includes(block.type)) return null;
  const { module, provider } = block;
  return [module.address, `provider["${module.providerSource(provider.name)}"]`, provider.alias]
    .filter(Boolean)
    .join('.');
}
