/** Protects a block whose kubeconfig's path is known before the run, by having it read a private copy. */
import { createHash } from 'node:crypto';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { all, choose } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import { idOf } from '../override/plugin-args.ts';
import { changedLines } from '../override/render.ts';
import { COPIES_SECRET, copiesSecret, type KubeconfigCopy, type Protection } from '../protection/decide.ts';
import { ANY_CONTEXT, CREDENTIAL_VARIABLES, contextOf } from '../protection/precedence.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import { secretsIn } from '../providers/secrets.ts';
import { fallbackIdentities, sourceIdentity } from '../providers/token-source.ts';
import { type KubeconfigContext, liveReason, UNRENEWED, unrenewed } from './context.ts';
import { holdsCloudToken } from './gate.ts';
import { hasNoCredential, type Reader } from './readers.ts';
import { evaluatedPath, traceWriters, writersAt } from './writers.ts';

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

  const copy = copyFor(idOf(block), paths, context);
  const name = connection.get('config_path') ? 'config_path' : 'config_paths';
  const copies = copy.paths.map(quote).join(', ');
  const written = connection.get(name) as Expression;
  const evaluated = evaluatedPath(written, block.module, context);
  // A run with other variables may load this override too.
  const isSamePath = evaluated === undefined ? 'true' : `(${written.text} == ${quote(evaluated)})`;
  const value = choose(
    all([usesKubeconfig, isSamePath, isCurrent(copy)]),
    name === 'config_path' ? copies : `[${copies}]`,
    written.text,
  );
  const lines = changedLines(connection, [[name, value]]);
  return copiesSecret(lines, secretsIn(connection))
    ? unrenewed(block, COPIES_SECRET)
    : throughCopy(block, copy, lines);
}

export function rivalVariable({ dialect }: Reader, { env }: KubeconfigContext): string | undefined {
  return CREDENTIAL_VARIABLES.find((name) => dialect.readsVariables && env[name]);
}

export function throughCopy(
  block: KubernetesBlock,
  copy: KubeconfigCopy,
  lines: readonly string[],
): Protection {
  const reason = liveReason(copy.spec.outside === true);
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
export function copyFor(id: string, paths: readonly string[], context: KubeconfigContext): KubeconfigCopy {
  const { configuration } = context;
  const writers = writersAt(paths, context);
  const hasWriter = (path: string) => writersAt([path], context).length > 0;
  const copied = [...new Set(paths)].filter((path) => hasWriter(path) || holdsCloudToken(path));
  const isWritten = copied.every(hasWriter);
  const source = isWritten ? traceWriters(writers, configuration).source : undefined;
  const identities = source
    ? sourceIdentity(source, undefined, configuration)
    : fallbackIdentities(configuration, ALL_CLOUDS);
  const logins = identities.map(({ cloud, role, provider, foreignSource }) => {
    const clusters = source && [foreignSource ? { source: {} } : {}];
    return { cloud: cloud.name, role, provider: provider.key, clusters, partial: true };
  });
  const spec = { block: id, logins, [isWritten ? 'lenient' : 'outside']: true };
  const files = copied.map((original) => {
    return { original, copy: context.privatePath(`kubeconfig-${digest(id + original).slice(0, 16)}`) };
  });
  return {
    paths: paths.map((path) => files.find(({ original }) => original === path)?.copy ?? path),
    files,
    spec,
    pluginArgs: {
      id,
      spec: `jsondecode(${quote(JSON.stringify(spec))})`,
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
      return `try(fileexists(${marker}), false)`;
    }),
  );
}

/** An empty file that says which content a copy was made from. With no content, it stands for a missing file. */
export function markerOf(copy: string, content: Uint8Array | undefined): string {
  return `${copy}.from-${content ? digest(content) : ''}`;
}

function digest(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
