import { createReporter } from '../../base/reporter.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { knownBlocks } from '../../live/broker/block-info.ts';
import { type Contact, Keeper } from '../../live/broker/broker.ts';
import { buildHandover, type Handover } from '../../live/override/plugin-args.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { SECRETS_VARIABLE, TOKEN_VARIABLE } from '../../live/protocol.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { loginsFor } from '../../live/providers/token-source.ts';
import type { Place } from '../../terraform/query/root-scope.ts';
import type { Oracle } from '../query/index.ts';
import { type Reach, reachOf } from './connection.ts';
import { wiringOf } from './connection-args.ts';

/** What is established about one provider block's connection. Any part may be unknown. */
export interface Inspection extends Reach {
  readonly block: KubernetesBlock;
  readonly access: ClusterAccess | undefined;
  /** The token that Terraform gives the block. */
  readonly token: string | undefined;
  /** Present for a cloud's token. */
  readonly contact: Contact | undefined;
  /** The block's plugin ran, so this is what really happened. */
  readonly wasReported: boolean;
}

/** What each block's plugin reported, and for the rest, what Terraform evaluates its arguments to. */
export function inspectBlocks(
  protections: readonly Protection[],
  oracle: Oracle,
  startedAt: number,
): Promise<Inspection[]> {
  return Promise.all(
    protections.map(async (protection) => {
      const { block } = protection;
      const contact = oracle.run.keeper.contacts.findLast((each) => each.block === block);
      if (!contact) return evaluateBlock(protection, oracle, startedAt);
      const token = contact.credential.original?.token;
      // A CA that was too long to hand to the plugin can still be evaluated.
      const { access } = contact.access ? contact : await evaluateBlock(protection, oracle, startedAt);
      return { block, access, token, contact, wasReported: true };
    }),
  );
}

/** `key` is the HCL of an instance's key, for a block with OpenTofu's `for_each`. */
export async function evaluateBlock(
  protection: Protection,
  oracle: Oracle,
  startedAt: number,
  key?: string,
): Promise<Inspection> {
  const { block } = protection;
  const { module, provider } = block;
  const address = [module.address, `provider.${provider.name}[${key}]`].filter(Boolean).join('.');
  const place = key === undefined ? { module } : { module, block: provider, address };
  const { configuration, env } = oracle.setting;
  const unknown = { block, access: undefined, token: undefined, contact: undefined, wasReported: false };
  if (!block.dialect)
    return { ...unknown, gap: `tfauth cannot read the ${block.type} provider's connection` };
  const connection = connectionOf(block, block.dialect);
  const logins = loginsFor(connection.get('token'), block.module, configuration);
  const handover =
    protection.kind === 'live'
      ? protection.handover
      : buildHandover(block, connection, logins, configuration);
  const [wiring, contactFor] = await Promise.all([
    wiringOf(place, connection, oracle),
    rehearse(block, place, handover, oracle, startedAt),
  ]);
  const reach = reachOf(wiring, block.dialect, env, oracle.run.folder);
  const hasOwnWay = reach.exec ?? reach.access?.route.clientCertificate;
  return { ...unknown, ...reach, contact: hasOwnWay ? undefined : contactFor(reach.token) };
}

/** Puts to a keeper of its own the request that the block's plugin would make. */
async function rehearse(
  block: KubernetesBlock,
  place: Place,
  handover: Handover,
  oracle: Oracle,
  startedAt: number,
) {
  const { settings, folder } = oracle.run;
  const { configuration, env, plan } = oracle.setting;
  const inRoot = (texts: readonly string[]) =>
    Promise.all(texts.map((text) => oracle.value(text, { module: configuration.root })));
  const [spec, secrets, blocks] = await Promise.all([
    oracle.value(handover.spec, place),
    oracle.value(handover.secrets ?? 'null', place),
    knownBlocks([{ block, handover }], configuration, inRoot),
  ]);
  // This keeper serves nobody, so it has nothing to tell the user.
  const reporter = createReporter('quiet', process.stderr, env);
  const keeper = new Keeper({ settings: { ...settings, strict: false }, reporter });
  keeper.begin({ startedAt, blocks, usesStoredTokens: plan !== undefined, hasGrantedAccess: () => false });
  return (token: string | undefined) =>
    keeper.contactFor({
      spec: spec && Buffer.from(JSON.stringify(spec.value)).toString('base64'),
      env: { ...env, [TOKEN_VARIABLE]: token, [SECRETS_VARIABLE]: JSON.stringify(secrets?.value) },
      cwd: folder,
      fragile: false,
    });
}
