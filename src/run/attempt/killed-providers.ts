import type { ProviderSession } from '../../live/broker/broker.ts';

/** Why tfauth ended a provider, and what to do. One message for each block. */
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
    return [`${why}\n${done}\nMend the login, or supply a new token, and run the command again.`];
  });
  return [...new Set(messages)];
}
