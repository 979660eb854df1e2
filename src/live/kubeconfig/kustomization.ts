/** The kustomization provider has no `exec` argument, but runs the plugins of the kubeconfig that it is given. */
import { resolveUserPath } from '../../base/files/paths.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import { all, bind, choose, type Entries, object, pick } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { type Expression, isBlank, literalString, referencesIn } from '../../terraform/hcl/syntax.ts';
import { isCloudToken } from '../override/conditions.ts';
import { pluginVariables, specArgument } from '../override/exec-block.ts';
import { buildPluginArgs, idOf, type PluginArgs } from '../override/plugin-args.ts';
import { assignments } from '../override/render.ts';
import { COPIES_SECRET, type Protection } from '../protection/decide.ts';
import { ANY_CONTEXT } from '../protection/precedence.ts';
import { PLUGIN_COMMAND, PLUGIN_SUBCOMMAND } from '../protocol.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import { withheldIn, withoutLiterals } from '../providers/literal-tokens.ts';
import { containsSecret } from '../providers/secrets.ts';
import { fallbackIdentities, sourceIdentity, traceToken } from '../providers/token-source.ts';
import { type KubeconfigContext, liveReason, UNRENEWED } from './context.ts';
import { copyFor, isCurrent, mayHoldToken, throughCopy } from './fixed-paths.ts';
import { hasOnly } from './selection.ts';
import { absolutePath, isWriter, isWrittenPath, traceContent, traceWriters } from './writers.ts';

const SOURCE = 'kbst/kustomization';
const ARGUMENTS = `alias version for_each kubeconfig_path kubeconfig_raw kubeconfig_incluster context
  gzip_last_applied_config`.split(/\s+/);
const PATH_VARIABLE = 'KUBECONFIG_PATH';
/** A credential that is written out in a kubeconfig's text. */
const WRITTEN_SECRET =
  /(token|password|client-key-data)\\?"?\s*[:=]\s*\\?"[\w+/]|(token|password|client-key-data):\s*'?[\w+/]/;
const TOKEN = 'tfauth_user.user.token';

export async function protectKustomization(
  before: Protection,
  context: KubeconfigContext,
): Promise<Protection> {
  const { block } = before;
  const { module, provider } = block;
  const { body } = provider;
  if (module.providerSource(provider.name) !== SOURCE) return before;
  // Terraform stops checking names in an overridden block.
  const unknown = body.names.find((name) => !ARGUMENTS.includes(name) || !body.attribute(name));
  if (unknown)
    return before.kind === 'retry'
      ? { ...before, reason: `tfauth does not know its argument ${unknown}` }
      : before;
  const [raw, path, name] = ['kubeconfig_raw', 'kubeconfig_path', 'context'].map((argument) =>
    isBlank(body.attribute(argument)) ? undefined : body.attribute(argument),
  );
  if (raw) return protectRaw(raw, before, context);

  const fromVariable = context.env[PATH_VARIABLE];
  const file = path
    ? absolutePath(path, module, context)
    : fromVariable && resolveUserPath(fromVariable, context.folder, context.env);
  // The provider would find a path in the variable beside the override's `kubeconfig_raw`, and reject the two.
  if (!file) return path && !fromVariable ? protectComputedPath(path, before, context) : before;
  const selected = name ? (literalString(name) ?? ANY_CONTEXT) : context.env.KUBECONFIG_CONTEXT;
  if (!(await mayHoldToken([file], selected, context))) return before;
  // The provider loads the file's bytes, so relative paths in it start from the working folder.
  const copy = {
    ...copyFor(path ? idOf(block) : `kustomization@${PATH_VARIABLE}`, [file], false, context),
    folder: context.folder,
  };
  if (!path) return throughCopy(block, { ...copy, variable: PATH_VARIABLE }, []);
  const value = choose(isCurrent(copy), quote(copy.paths[0] ?? file), path.text);
  return throughCopy(block, copy, assignments([['kubeconfig_path', value]]));
}

function protectRaw(
  written: Expression,
  before: Protection,
  { configuration }: KubeconfigContext,
): Protection {
  const { block } = before;
  const withheld = withheldIn(written);
  const isConstant = referencesIn(written).length === 0 && !/\bfile\w*\(|templatefile\(/.test(written.text);
  if (isConstant && withheld.size === 0)
    return { block, kind: 'unneeded', reason: "its kubeconfig has no cloud's token" };
  const otherwise = withheld.size > 0 ? UNRENEWED : ({ kind: 'retry' } as const);
  const raw = withoutLiterals(written, withheld, block.module);
  if (containsSecret('', raw) || WRITTEN_SECRET.test(raw.text))
    return { block, ...otherwise, reason: COPIES_SECRET };

  const { source } = traceContent([[[raw], block.module]], configuration);
  const token: Expression = { kind: 'other', text: TOKEN, parts: [raw] };
  const identities = source
    ? sourceIdentity(source, block.module, configuration)
    : [
        ...traceToken(token, block.module, configuration).identities,
        ...fallbackIdentities(configuration, ALL_CLOUDS),
      ];
  // `file("~/.kube/config")` is the user's own kubeconfig by another road.
  const isFromOutside = !source && withheld.size === 0 && /\bfile\(/.test(raw.text);
  const pluginArgs = {
    ...argumentsFor(block, identities, isFromOutside ? 'outside' : undefined, configuration),
    withheld,
  };
  const lines = assignments([['kubeconfig_raw', `try(${withPlugins(raw.text, pluginArgs)}, ${raw.text})`]]);
  return { block, kind: 'live', reason: liveReason(isFromOutside), pluginArgs, lines, otherwise };
}

/** The file may not exist until the run has written it, so the override reads it and hands on its text. */
function protectComputedPath(
  path: Expression,
  before: Protection,
  { configuration }: KubeconfigContext,
): Protection {
  const { block } = before;
  const origins = originsOf([path], block.module, configuration);
  const writers = origins.filter(isWriter);
  const isFromOutside = !isWrittenPath([path], block.module, configuration);
  const { source, mayHaveToken } = traceWriters(writers, configuration);
  const identities =
    source && !isFromOutside
      ? sourceIdentity(source, block.module, configuration)
      : fallbackIdentities(configuration, ALL_CLOUDS);
  const pluginArgs = argumentsFor(block, identities, isFromOutside ? 'outside' : 'lenient', configuration);
  const rewritten = withPlugins(`file(pathexpand(${path.text}))`, pluginArgs);
  const lines = assignments([
    ['kubeconfig_raw', `try(${rewritten}, null)`],
    ['kubeconfig_path', choose(`can(${rewritten})`, 'null', path.text)],
  ]);
  const isEarly = block.module === configuration.root && origins.every(({ mode }) => mode === 'variable');
  const isNeeded = isEarly ? `can(${withPlugins(`file(pathexpand(${path.text}))`, undefined)})` : undefined;
  const otherwise = mayHaveToken ? UNRENEWED : ({ kind: 'unneeded' } as const);
  return { block, kind: 'live', reason: liveReason(isFromOutside), pluginArgs, lines, isNeeded, otherwise };
}

/** The spec names no cluster, since client-go tells the plugin which it is about to call. */
function argumentsFor(
  block: KubernetesBlock,
  identities: Parameters<typeof buildPluginArgs>[2]['identities'],
  flag: 'outside' | 'lenient' | undefined,
  configuration: KubeconfigContext['configuration'],
): PluginArgs {
  const base = buildPluginArgs(
    block,
    { get: () => undefined },
    { identities, cloud: undefined },
    configuration,
  );
  return flag ? { ...base, spec: `merge(${base.spec}, { ${flag} = true })` } : base;
}

/** HCL for the kubeconfig with the plugin in place of each cloud token. It is an error if there is none. */
function withPlugins(text: string, pluginArgs: PluginArgs | undefined): string {
  const isRenewable = all([
    isCloudToken(TOKEN, pluginArgs?.withheld),
    `try(${hasOnly('tfauth_user.user', ['token', 'exec', 'extensions'])}, false)`,
  ]);
  const user = pluginArgs && `{ name = tfauth_user.name, user = { exec = ${execOf(pluginArgs)} } }`;
  const either = user ? pick(isRenewable, `try(${user}, tfauth_user)`, 'tfauth_user') : 'tfauth_user';
  const users = `[for tfauth_user in tfauth_file.users : ${either}]`;
  const first = `[for tfauth_user in tfauth_file.users : tfauth_user if ${isRenewable}][0]`;
  return bind(
    'tfauth_file',
    `yamldecode(${text})`,
    bind('tfauth_first', first, `jsonencode(merge(tfauth_file, { users = ${users} }))`),
  );
}

function execOf(pluginArgs: PluginArgs): string {
  const variable = ([name, value]: Entries[number]) =>
    value === undefined
      ? []
      : [
          object([
            ['name', quote(name)],
            ['value', value],
          ]),
        ];
  return object([
    ['apiVersion', quote(EXEC_API_VERSION)],
    ['command', quote(PLUGIN_COMMAND)],
    ['args', `[${quote(PLUGIN_SUBCOMMAND)}, ${specArgument(pluginArgs.spec)}]`],
    ['env', `[${pluginVariables(TOKEN, pluginArgs).flatMap(variable).join(', ')}]`],
    ['interactiveMode', '"Never"'],
    ['provideClusterInfo', 'true'],
  ]);
}
