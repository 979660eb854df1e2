import type { ProviderSession } from '../../live/broker/broker.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { type GuardError, guardError } from '../guard-error.ts';

/** Returns one error for each block whose provider tfauth killed. */
export function killedProviderErrors(sessions: readonly ProviderSession[], strict: boolean): GuardError[] {
  const guardErrors = sessions.flatMap((session) =>
    killedProviderMessages([session], strict).map((message) => guardError(message, addressOf(session.block))),
  );
  return [...new Map(guardErrors.map((each) => [each.message, each])).values()];
}

/** Says why tfauth killed a provider and what to do, in one message for each block. */
export function killedProviderMessages(sessions: readonly ProviderSession[], strict: boolean): string[] {
  const messages = sessions.flatMap(({ killed, renewalError = '', label, block }) => {
    if (!killed) return [];
    const why =
      killed === 'refused'
        ? `the cluster refuses the token of ${label}.`
        : `cannot renew the token of ${label}: ${renewalError.replace(/\.$/, '')}.`;
    const reason = strict ? 'because --strict allows no unprotected token' : 'which has no other credentials';
    const done =
      block && !block.dialect?.dropsStateOnError
        ? `tfauth stopped the provider, ${reason}.`
        : 'tfauth stopped the provider, which would have dropped its releases from state.';
    return [`${why}\n${done}\nFix the login, or supply a new token, and run the command again.`];
  });
  return [...new Set(messages)];
}

/** A provider configuration, as Terraform's errors and state name it. */
function addressOf(block: KubernetesBlock | undefined): string | null {
  // `classify` takes a bare "Unauthorized" for the cluster's only if it has one of these providers, or no address.
  if (!block || !['kubernetes', 'helm', 'kubectl'].includes(block.type)) return null;
  const { module, provider } = block;
  return [module.address, `provider["${module.providerSource(provider.name)}"]`, provider.alias]
    .filter(Boolean)
    .join('.');
}
