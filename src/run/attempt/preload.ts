import { whenGuestEnds } from '../../base/process/guest.ts';
import { clientOf } from '../../clouds/registry.ts';
import { schemas } from '../../live/broker/request.ts';
import type { KnownBlock } from '../../live/broker/session.ts';

/** By then Terraform is starting its providers, and none of them has asked for a token. */
const DELAY = 200;

/**
 * Loads the code for a first token while tfauth would be idle, since every provider waits for that answer. It reads
 * no login and makes no request.
 */
export function preloadFor(blocks: Iterable<KnownBlock>): void {
  // Whatever fails here fails again for the provider that needs it, and is reported then.
  const timer = setTimeout(() => Promise.allSettled([...blocks].map(preload)), DELAY).unref();
  whenGuestEnds(() => clearTimeout(timer));
}

async function preload({ block, identities }: KnownBlock): Promise<void> {
  const traced = identities.find(({ role }) => role === 'traced');
  if (!traced) return;
  schemas();
  await clientOf(traced.cloud);
  if (!block?.dialect?.dropsStateOnError) return;
  // Such a provider's token is first tried on its cluster. Node parses all of its own roots for the first CA it is given.
  const [{ createSecureContext, rootCertificates }] = await Promise.all([
    import('node:tls'),
    import('node:https'),
  ]);
  createSecureContext({ ca: rootCertificates[0] });
}
