/** Protects a block whose kubeconfig's path is known before the run, by having it read a private copy. */
import { createHash } from 'node:crypto';
import { readOptional } from '../../base/files/index.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { all, choose } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { idOf } from '../override/plugin-args.ts';
import { changedLines } from '../override/render.ts';
import { COPIES_SECRET, copiesSecret, type KubeconfigCopy, type Protection } from '../protection/decide.ts';
import { ANY_CONTEXT, CREDENTIAL_VARIABLES, contextOf } from '../protection/precedence.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import { cloudTokensIn } from '../providers/literal-tokens.ts';
import { secretsIn } from '../providers/secrets.ts';
import { fallbackIdentities, sourceIdentity } from '../providers/token-source.ts';
import { type KubeconfigContext, liveReason, UNRENEWED, unrenewed } from './context.ts';
import { holdsCloudToken } from './gate.ts';
import { hasNoCredential, type Reader } from './readers.ts';
import { evaluatedPath, isOptional, mayRewrite, traceWriters, writersAt } from './writers.ts';

export async function protectFixedPaths(
  reader: Reader,
  paths: readonly string[],
  before: Protection,
  context: KubeconfigContext,
): Promise<Protection> {
  const { block, connection } = reader;
  const usesKubeconfig = hasNoCredential(reader);
  if (usesKubeconfig === 'false') return before;
  if (!(await mayHoldToken(paths, contextOf(connection.get, context.env), context))) return before;
  const variable = rivalVariable(reader, context);
  if (variable) return unrenewed(block, `${variable} would switch an exec plugin off`);

  // With KUBE_CONFIG_PATH set, helm would put that before a list, or in its place.
  const isPartial = reader.dialect.hidesNamesakes === true && !context.env.KUBE_CONFIG_PATH;
  if (!isPartial && mayMissRewrite(reader, context)) return unrenewed(block, MAY_BE_REWRITTEN);
  const copy = copyFor(idOf(block), paths, isPartial, context);
  const [path, list] = [connection.get('config_path'), connection.get('config_paths')];
  const evaluated = path && evaluatedPath(path, block.module, context);
  const usesCopy = all([
    usesKubeconfig,
    // A run with other variables may load this override too.
    path && evaluated !== undefined ? `(${path.text} == ${quote(evaluated)})` : 'true',
    // A writer may be at work as the provider starts, and a partial copy may lag behind it.
    isPartial && copy.isWritten ? exists(quote(copy.files[0]?.copy ?? '')) : isCurrent(copy),
  ]);
  const copies = copy.paths.map(quote).join(', ');
  const change = (name: string, value: string) =>
    [name, choose(usesCopy, value, connection.get(name)?.text ?? 'null')] as const;
  const asList = [...(path ? [change('config_path', 'null')] : []), change('config_paths', `[${copies}]`)];
  const lines = changedLines(connection, isPartial || list ? asList : [change('config_path', copies)]);
  return copiesSecret(lines, secretsIn(connection))
    ? unrenewed(block, COPIES_SECRET)
    : throughCopy(block, copy, lines);
}

export const MAY_BE_REWRITTEN = 'a provisioner may rewrite that while the provider reads a copy';

/** A whole copy follows its original a moment late, in which a provider that rereads it would reach the old cluster. */
export function mayMissRewrite({ dialect }: Reader, { configuration }: KubeconfigContext): boolean {
  return dialect.rereadsKubeconfig === true && mayRewrite(configuration);
}

export function rivalVariable({ dialect }: Reader, { env }: KubeconfigContext): string | undefined {
  return CREDENTIAL_VARIABLES.find((name) => dialect.readsVariables && env[name]);
}

export function throughCopy(
  block: KubernetesBlock,
  copy: KubeconfigCopy,
  lines: readonly string[],
): Protection {
  const reason = liveReason(!copy.isWritten);
  return {
    block,
    kind: 'live',
    reason,
    pluginArgs: copy.pluginArgs,
    lines,
    copies: [copy],
    otherwise: UNRENEWED,
  };
}

/** Whether the files give this context a cloud's token now, or the run may write one into them. */
export async function mayHoldToken(
  paths: readonly string[],
  name: unknown,
  context: KubeconfigContext,
): Promise<boolean> {
  if (traceWriters(writersAt(paths, context), context.configuration).mayHaveToken) return true;
  if (!paths.some(holdsCloudToken)) return false;
  const [{ readKubeconfig }, { renewableToken }] = await Promise.all([
    import('../../kubernetes/kubeconfig.ts'),
    import('./copy.ts'),
  ]);
  const { users, context: contextNamed } = readKubeconfig(paths);
  const selected =
    name === ANY_CONTEXT ? [...users.values()].map(({ fields }) => fields) : [contextNamed(name)?.user ?? {}];
  return selected.some(renewableToken);
}

/** `id` names the copy's plugin to the broker. */
export function copyFor(
  id: string,
  paths: readonly string[],
  isPartial: boolean,
  context: KubeconfigContext,
): KubeconfigCopy {
  const { configuration, stored = '' } = context;
  const writers = writersAt(paths, context);
  const hasWriter = (path: string) => writersAt([path], context).length > 0;
  const copied = [...new Set(paths)].filter((path) => hasWriter(path) || holdsCloudToken(path));
  const hasWriters = copied.every(hasWriter);
  // A resource that could write the file may not have: a token is its own if the state says so, or if it comes later.
  const present = copied.flatMap((path) => cloudTokensIn(readOptional(path)));
  const isSureToWrite = !writers.some((writer) => isOptional(writer, configuration));
  const isOwn = (token: string) =>
    hasWriters && (present.includes(token) ? stored.includes(token) : isSureToWrite);
  const isWritten = hasWriters && present.every(isOwn);
  const source = hasWriters ? traceWriters(writers, configuration).source : undefined;
  const identities = source
    ? sourceIdentity(source, undefined, configuration)
    : fallbackIdentities(configuration, ALL_CLOUDS);
  const logins = identities.map(({ cloud, role, provider, foreignSource }) => {
    const clusters = source && [foreignSource ? { source: {} } : {}];
    return { cloud: cloud.name, role, provider: provider.key, clusters, partial: true };
  });
  const specOf = (isOwn: boolean) => ({ block: id, logins, [isOwn ? 'lenient' : 'outside']: true });
  const files = copied.map((original) => {
    return { original, copy: context.privatePath(`kubeconfig-${digest(id + original).slice(0, 16)}`) };
  });
  return {
    paths: paths.flatMap((path) => {
      const copy = files.find(({ original }) => original === path)?.copy;
      return copy ? (isPartial ? [copy, path] : [copy]) : [path];
    }),
    files,
    isPartial,
    isWritten,
    specFor: (token) => specOf(isOwn(token)),
    pluginArgs: {
      id,
      spec: `jsondecode(${quote(JSON.stringify(specOf(isWritten)))})`,
      secrets: undefined,
      identities: identities.map((identity) => ({ ...identity, copy: undefined })),
      isConstant: true,
    },
  };
}

/**
 * HCL: each copy was made from its file as that is now. Otherwise the provider reads the user's own, as it must
 * after a killed run, or on another machine.
 */
export function isCurrent({ files }: KubeconfigCopy): string {
  return all(
    files.map(({ original, copy }) => {
      const marker = `join("", [${quote(markerOf(copy, undefined))}, try(filesha256(${quote(original)}), "")])`;
      return exists(marker);
    }),
  );
}

function exists(path: string): string {
  return `try(fileexists(${path}), false)`;
}

/** An empty file that says which content a copy was made from. With no content, it stands for a missing file. */
export function markerOf(copy: string, content: Uint8Array | undefined): string {
  return `${copy}.from-${content ? digest(content) : ''}`;
}

function digest(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
