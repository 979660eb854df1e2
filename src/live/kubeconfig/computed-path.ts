/**
 * Protects a block whose kubeconfig's path only Terraform can compute. The file may not exist until the run has
 * written it, so the override itself reads it as the provider starts.
 */
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { isResource, mayBeDeferred, originsOf, readingsOf } from '../../terraform/config/trace.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import { CREDENTIAL_ARGUMENTS } from '../override/conditions.ts';
import { pluginLines } from '../override/render.ts';
import { COPIES_SECRET, copiesSecret, type Protection } from '../protection/decide.ts';
import { resolveAlias } from '../providers/connection.ts';
import { secretsIn } from '../providers/secrets.ts';
import { fallbackIdentities, sourceIdentity } from '../providers/token-source.ts';
import { conditionsFor, SELECTORS } from './computed-arguments.ts';
import { type KubeconfigContext, liveReason, UNRENEWED, unrenewed } from './context.ts';
import { hasNoCredential, type Reader, variableBeatsBlock } from './readers.ts';
import { isWriter, isWrittenPath, mayRewrite, traceWriters, writersIn } from './writers.ts';

/**
 * The resources that write a file or stand for a step that does, each with the argument that is known at plan. Any
 * other that gives a path, as `kind_cluster` does, has no cloud's token there.
 */
const GIVEN_ARGUMENTS: Readonly<Record<string, string>> = {
  local_file: 'filename',
  local_sensitive_file: 'filename',
  null_resource: 'triggers',
  time_sleep: 'triggers',
  terraform_data: 'input',
};
/** These would fill the arguments that the kubeconfig fills now. */
const CONNECTION_VARIABLE = /^KUBE_(HOST|TOKEN|USER|PASSWORD|CLIENT_|CLUSTER_CA|INSECURE|TLS_|PROXY_)/;

/** `before` is what the block has without regard to its kubeconfig, and keeps if that needs nothing. */
export function protectComputedPath(
  reader: Reader,
  before: Protection,
  context: KubeconfigContext,
): Protection {
  const { block, connection, paths } = reader;
  const { configuration } = context;
  const own = before.kind === 'live' ? before.conditions : undefined;
  const origins = originsOf(paths, block.module, configuration);
  const managed = origins.filter(isResource).filter(({ mode }) => mode === 'resource');
  if (!managed.every(({ type }) => Object.hasOwn(GIVEN_ARGUMENTS, type))) return before;
  // A credential that is unknown at plan would make the host unknown with it.
  const credentials = ['token', ...CREDENTIAL_ARGUMENTS].flatMap((name) => connection.get(name) ?? []);
  if (hasNoCredential(reader) === 'false' || mayBeDeferred(credentials, block.module, configuration))
    return before;

  const writers = origins.filter(isWriter);
  const isFromOutside = !isWrittenPath(paths, block.module, configuration) || own !== undefined;
  const mayMissChange = reader.dialect.rereadsKubeconfig && managed.length === 0;
  const rewriters = mayMissChange ? writersOfSamePath(reader, context) : [];
  const trace = traceWriters([...writers, ...rewriters], configuration);
  const source = isFromOutside ? undefined : trace.source;
  const leaveAlone = (obstacle: string) => (trace.mayHaveToken && !own ? unrenewed(block, obstacle) : before);
  const variable = rivalVariable(reader, context);
  if (variable) return leaveAlone(`${variable} is set too`);
  if (rewriters.length > 0 || (mayMissChange && mayRewrite(configuration)))
    return leaveAlone(
      "the run may rewrite that after the provider has started; take the path from the writer's `filename`",
    );
  const mayBeUnknown = isUnknownAtPlan(reader, context);
  if (mayBeUnknown && (!source || reader.dialect.rejectsUnknown === 'any-value'))
    return leaveAlone('its path or context may be unknown at plan');

  const identities = source
    ? sourceIdentity(source, block.module, configuration)
    : fallbackIdentities(configuration, ALL_CLOUDS);
  const conditions = conditionsFor(reader, { own, identities, isFromOutside, mayBeUnknown }, context);
  const { pluginArgs, condition } = conditions;
  const lines = pluginLines(conditions);
  if (copiesSecret(lines, secretsIn(connection))) return leaveAlone(COPIES_SECRET);
  if (before.kind === 'live') return { ...before, pluginArgs, lines, conditions };
  const isNeeded = managed.length === 0 && block.module === configuration.root ? condition : undefined;
  const otherwise = trace.mayHaveToken ? UNRENEWED : ({ kind: 'unneeded' } as const);
  return { block, kind: 'live', reason: liveReason(isFromOutside), pluginArgs, lines, isNeeded, otherwise };
}

/** Writers that are given the block's path by the same expression, so that the provider does not wait for them. */
function writersOfSamePath({ block: { module }, paths }: Reader, { configuration }: KubeconfigContext) {
  const textOf = (expression: Expression | undefined) => expression && resolveAlias(expression, module).text;
  return writersIn(configuration).filter(
    (writer) =>
      writer.module === module && paths.map(textOf).includes(textOf(writer.block.body.attribute('filename'))),
  );
}

/** Some providers, and all on Terraform 0.13, fail on a plugin whose declaration is unknown. */
function isUnknownAtPlan(
  { block, connection, paths }: Reader,
  { configuration }: KubeconfigContext,
): boolean {
  const selectors = [...Object.keys(SELECTORS), 'load_config_file'].flatMap(
    (name) => connection.get(name) ?? [],
  );
  if (mayBeDeferred(selectors, block.module, configuration)) return true;
  if (!mayBeDeferred(paths, block.module, configuration)) return false;
  return !readingsOf(paths, block.module, configuration).every(({ origin, path }) => {
    const [name = ''] = path;
    const given = name === GIVEN_ARGUMENTS[origin.type] && origin.block.body.attribute(name);
    return given && !mayBeDeferred([given], origin.module, configuration);
  });
}

/** A variable with which the provider would not do what the override means. */
function rivalVariable(reader: Reader, context: KubeconfigContext): string | undefined {
  const { dialect, connection } = reader;
  const set = Object.keys(context.env).filter((name) => context.env[name] && name.startsWith('KUBE_'));
  const keepsLoading = set.some((name) => name.startsWith('KUBE_CONFIG_PATH'));
  return set.find(
    (name) =>
      (dialect.readsVariables && CONNECTION_VARIABLE.test(name)) ||
      (/^KUBE_(CTX|CONFIG_PATH)/.test(name) && variableBeatsBlock(reader, context)) ||
      (name.startsWith('KUBE_CTX') && dialect.emptyIsUnset && keepsLoading) ||
      (name === 'KUBE_CONFIG_PATH' && !connection.get('config_path')),
  );
}
