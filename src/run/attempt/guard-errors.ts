import type { Contact } from '../../live/broker/broker.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { haltMessages } from './killed-providers.ts';

/** A failure that tfauth saw and Terraform did not report. */
export interface Alarm {
  readonly message: string;
  /** The error that the provider should have given, for the diagnosis and the report. */
  readonly diagnostic: Diagnostic;
  /** The cause, where it is established so well that a diagnosis could only add a guess. */
  readonly explanation?: string | undefined;
}

export function alarm(message: string, address: string | null): Alarm {
  return { message, diagnostic: { severity: 'error', summary: 'Unauthorized', detail: '', address } };
}

/** One for each block whose provider tfauth ended. */
export function haltAlarms(contacts: readonly Contact[], strict: boolean): Alarm[] {
  const alarms = contacts.flatMap((contact) =>
    haltMessages([contact], strict).map((message) => alarm(message, addressOf(contact.block))),
  );
  return [...new Map(alarms.map((each) => [each.message, each])).values()];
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
