import { isSameHost } from '../../kubernetes/api.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import type { Protection } from '../protection/decide.ts';
import { withoutConflicts } from '../protection/index.ts';
import { ANY_CONTEXT } from '../protection/precedence.ts';
import { findImplicitBlocks, whyNoPlugin } from '../providers/blocks.ts';
import { resolveAlias } from '../providers/connection.ts';
import { unknownArgument } from '../providers/dialects.ts';
import { mayRunPrograms } from '../uses/gate.ts';
import { protectAmbient } from './ambient.ts';
import { protectComputedPath } from './computed-path.ts';
import type { KubeconfigContext } from './context.ts';
import { mayHoldToken, protectFixedPaths } from './fixed-paths.ts';
import { hasAmbientToken, holdsCloudToken } from './gate.ts';
import { protectKustomization } from './kustomization.ts';
import { fixedPathsOf, readerOf } from './readers.ts';
import { nameUnrenewable } from './unrenewable.ts';
import { absolutePath, writersIn } from './writers.ts';

/** Makes live the providers whose cloud token stands in a kubeconfig. One with no block is added if it has such a token. */
export async function protectKubeconfigs(
  protections: readonly Protection[],
  given: KubeconfigContext,
  evaluate: Evaluator | undefined,
): Promise<Protection[]> {
  const withPaths = { ...given, evaluated: await evaluatePaths(protections, given, evaluate) };
  const context = { ...withPaths, stored: await storedWriters(withPaths, evaluate) };
  const { configuration, folder, env } = context;
  // Finding these means parsing the resources.
  const implicit = (hasAmbientToken(configuration, folder, env) ? findImplicitBlocks(configuration) : []).map(
    (block): Protection => ({ block, kind: 'unneeded', reason: 'it has no block' }),
  );
  const named = await Promise.all([...protections, ...implicit].map((each) => protectNamed(each, context)));
  const unchanged = new Set(protections);
  const agreed = withoutConflicts(named, (live) => (unchanged.has(live) ? '' : live.lines.join()));
  const all = (await protectAmbient(agreed, context)).filter((each) => !implicit.includes(each));
  return Promise.all(all.map((each) => nameUnrenewable(each, context)));
}

/**
 * A provider that rereads its kubeconfig must follow a change that the run makes to it, which only a copy can. So
 * where the run may make one, a path from variables is worth a console.
 */
async function evaluatePaths(
  protections: readonly Protection[],
  context: KubeconfigContext,
  evaluate: Evaluator | undefined,
) {
  const { configuration } = context;
  const texts = protections.flatMap((protection) => {
    const { module, dialect } = protection.block;
    const isCandidate =
      protection.kind === 'unneeded' && dialect?.rereadsKubeconfig && module === configuration.root;
    const reader = isCandidate ? readerOf(protection, context) : undefined;
    const path = reader?.connection.get('config_path');
    if (!reader || !path || fixedPathsOf(reader, context)) return [];
    const isFromVariables = originsOf([path], module, configuration).every(({ mode }) => mode === 'variable');
    return isFromVariables ? [resolveAlias(path, module).text] : [];
  });
  const mayChange = () =>
    mayRunPrograms({ modules: configuration.modules, lockFile: '' }) || writersIn(configuration).length > 0;
  const answers = evaluate && texts.length > 0 && mayChange() ? await evaluate(texts) : [];
  return new Map(
    answers.flatMap((answer, at) =>
      typeof answer?.value === 'string' ? [[texts[at] ?? '', answer.value] as const] : [],
    ),
  );
}

/** What the state holds of the writers whose files have a token already. The console sees only the root module's. */
async function storedWriters(context: KubeconfigContext, evaluate: Evaluator | undefined): Promise<string> {
  const { root } = context.configuration;
  const addresses = writersIn(context.configuration).flatMap(({ module, block }) => {
    const filename = module === root && block.body.attribute('filename');
    const path = filename && absolutePath(filename, module, context);
    return path && holdsCloudToken(path) ? [block.labels.join('.')] : [];
  });
  return evaluate && addresses.length > 0 ? JSON.stringify(await evaluate(addresses)) : '';
}

/** Protects a block that names its kubeconfig itself. */
async function protectNamed(before: Protection, context: KubeconfigContext): Promise<Protection> {
  const { block } = before;
  if (block.type === 'kustomization') return protectKustomization(before, context);
  const reader = readerOf(before, context);
  if (!reader || reader.paths.length === 0) return before;
  if (whyNoPlugin(block) || unknownArgument(block.provider.body, reader.dialect)) return before;
  const fixed = fixedPathsOf(reader, context);
  if (reader.connection.get('token')) {
    // A block may choose between its token and a kubeconfig by its variables.
    const mayLackToken = before.kind === 'live' && before.conditions?.hasCloudToken !== 'true';
    const isWorthIt = mayLackToken && (!fixed || (await mayHoldToken(fixed, ANY_CONTEXT, context)));
    return isWorthIt ? protectComputedPath(reader, before, context) : before;
  }
  if (before.kind !== 'unneeded') return before;
  return fixed && !(await leadsToEntry(fixed, context))
    ? protectFixedPaths(reader, fixed, before, context)
    : protectComputedPath(reader, before, context);
}

/** An entry with `kubeconfig: true` logs in for one cluster, whereas a copy replaces a user for all of its clusters. */
async function leadsToEntry(paths: readonly string[], { clusters }: KubeconfigContext): Promise<boolean> {
  if (clusters.length === 0) return false;
  const { contexts } = (await import('../../kubernetes/kubeconfig.ts')).readKubeconfig(paths);
  return contexts.some(({ server }) => clusters.some(({ host }) => isSameHost(host, server)));
}
