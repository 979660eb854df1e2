import type { Environment } from '../base/environment.ts';
import { createReporter } from '../base/reporter.ts';
import type { ClusterAccess } from '../clouds/cluster-api.ts';
import { accessOf } from '../live/access.ts';
import type { KubernetesBlock } from '../live/blocks.ts';
import { connectionOf } from '../live/connection.ts';
import { buildHandover } from '../live/handover.ts';
import { type Contact, Keeper } from '../live/keeper.ts';
import { type Evaluator, knownBlocks } from '../live/known.ts';
import { loginsFor } from '../live/logins.ts';
import type { Protection } from '../live/protection.ts';
import { SECRETS_VARIABLE, TOKEN_VARIABLE } from '../live/protocol.ts';
import { readSpec } from '../live/spec.ts';
import type { Configuration } from '../terraform/configuration.ts';
import type { Run } from './context.ts';

/** What is established about one provider block's connection. Any part may be unknown. */
export interface Inspection {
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
export async function inspectBlocks(
  run: Run,
  protections: readonly Protection[],
  configuration: Configuration,
  { evaluate, env, startedAt }: { evaluate: Evaluator; env: Environment; startedAt: number },
): Promise<Inspection[]> {
  const reported = (block: KubernetesBlock) =>
    run.keeper.contacts.findLast((contact) => contact.block === block);
  const asked = protections.flatMap((protection) => {
    const { block } = protection;
    // The console sees the root module only.
    if (reported(block) || !block.dialect || block.module !== configuration.root) return [];
    const connection = connectionOf(block, block.dialect);
    const token = connection.get('token');
    const handover =
      protection.kind === 'live'
        ? protection.handover
        : buildHandover(block, connection, loginsFor(token, block.module, configuration), configuration);
    return [{ block, handover, texts: [handover.spec, handover.secrets ?? 'null', token?.text ?? 'null'] }];
  });
  const values = asked.length > 0 ? await evaluate(asked.flatMap(({ texts }) => texts)) : [];
  // This keeper serves nobody, so it has nothing to tell the user.
  const keeper = new Keeper({
    settings: { ...run.settings, strict: false },
    reporter: createReporter('quiet', process.stderr, env),
  });
  const blocks = await knownBlocks(asked, configuration, evaluate);
  keeper.begin({ startedAt, blocks, usesStoredTokens: false, hasGrantedAccess: () => false });

  return protections.map(({ block }): Inspection => {
    const contact = reported(block);
    if (contact)
      return {
        block,
        access: contact.access,
        token: contact.credential.original?.token,
        contact,
        wasReported: true,
      };
    const at = asked.findIndex((question) => question.block === block);
    const [spec, secrets, written] = at === -1 ? [] : values.slice(3 * at, 3 * at + 3);
    const fromVariable =
      written?.value === null && block.dialect?.readsVariables ? env.KUBE_TOKEN : undefined;
    const token = typeof written?.value === 'string' ? written.value : fromVariable;
    const request = {
      spec: spec && Buffer.from(JSON.stringify(spec.value)).toString('base64'),
      env: { ...env, [TOKEN_VARIABLE]: token, [SECRETS_VARIABLE]: JSON.stringify(secrets?.value) },
      cwd: run.folder,
      fragile: false,
    };
    const read = readSpec(request);
    const access = read.spec && accessOf(read.spec, read.secrets, env);
    return { block, access, token, contact: keeper.contactFor(request), wasReported: false };
  });
}
