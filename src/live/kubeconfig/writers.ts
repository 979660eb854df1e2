import { resolveUserPath } from '../../base/files/paths.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  isResource,
  type Origin,
  originsOf,
  type ResourceOrigin,
  readingsOf,
} from '../../terraform/config/trace.ts';
import { type Expression, expressionsIn } from '../../terraform/hcl/syntax.ts';
import { isInRepeatedModule } from '../providers/auth-sources.ts';
import { resolveAlias } from '../providers/connection.ts';
import { fixedPath } from '../providers/fixed-path.ts';
import { tokenSourceOf } from '../providers/token-source.ts';
import type { KubeconfigContext } from './context.ts';

/** A resource that writes a file. */
export type Writer = Pick<ResourceOrigin, 'module' | 'block'>;

const WRITER_TYPES = ['local_file', 'local_sensitive_file'];
const CONTENTS = ['content', 'sensitive_content', 'content_base64'];
const REWRITES_KUBECONFIG = /update-kubeconfig|get-credentials|kubectl\b.* config (use|set)|create cluster/;
const MAY_HOLD_TOKEN = /token|kube_?config/i;

export function isWriter(origin: Origin): origin is ResourceOrigin {
  return origin.mode === 'resource' && WRITER_TYPES.includes(origin.type);
}

export function writersIn({ modules }: Configuration): Writer[] {
  return modules.flatMap((module) =>
    module
      .blocks('resource', 'local_')
      .filter(({ labels: [type = ''] }) => WRITER_TYPES.includes(type))
      .map((block) => ({ module, block })),
  );
}

/** The resources that write to one of these absolute paths, where their file names are written out. */
export function writersAt(paths: readonly string[], context: KubeconfigContext): Writer[] {
  return writersIn(context.configuration).filter(({ module, block }) => {
    const filename = block.body.attribute('filename');
    return paths.includes((filename && absolutePath(filename, module, context)) ?? '');
  });
}

/** Undefined for a path that only Terraform can compute. */
export function absolutePath(written: Expression, module: Module, context: KubeconfigContext) {
  const { folder, env } = context;
  const places = { 'path.module': module.folder, 'path.root': folder };
  const path = fixedPath(written, module, places) ?? evaluatedPath(written, module, context);
  return path ? resolveUserPath(path, folder, env) : undefined;
}

/** Whether the resource may have no instance, and so write nothing. */
export function isOptional({ module, block }: Writer, configuration: Configuration): boolean {
  return (
    ['count', 'for_each'].some((name) => block.body.names.includes(name)) ||
    isInRepeatedModule({ module }, configuration)
  );
}

/** Whether a provisioner can be seen to change a kubeconfig. */
export function mayRewrite({ modules }: Configuration): boolean {
  const rewrites = (text: string) => text.includes('local-exec') && REWRITES_KUBECONFIG.test(text);
  return modules.some(({ files }) => files.some(({ text }) => rewrites(text)));
}

export function evaluatedPath(written: Expression, module: Module, context: KubeconfigContext) {
  const isRoot = module === context.configuration.root;
  return isRoot ? context.evaluated?.get(resolveAlias(written, module).text) : undefined;
}

function contentOf({ block }: Writer): Expression[] {
  return CONTENTS.flatMap((name) => block.body.attribute(name) ?? []);
}

/** What a kubeconfig's text says of its token. */
export interface ContentTrace {
  /** The one auth data source that any cloud token in it comes from. */
  readonly source: ResourceOrigin | undefined;
  /** It reads a token, or something that is named as if it held one. */
  readonly mayHaveToken: boolean;
}

export function traceContent(
  contents: readonly (readonly [readonly Expression[], Module])[],
  configuration: Configuration,
): ContentTrace {
  const sources = new Map<unknown, ResourceOrigin>();
  let hasOther = false;
  const pending = [...contents];
  const templates = new Set<unknown>();
  for (const [expressions, module] of pending) {
    hasOther ||= originsOf(expressions, module, configuration).some(
      (origin) => !isResource(origin) && (origin.mode === 'unknown' || MAY_HOLD_TOKEN.test(origin.name)),
    );
    for (const { origin, path } of readingsOf(expressions, module, configuration)) {
      const attribute = tokenSourceOf(origin)?.source.tokenAttribute;
      if (attribute) {
        if (path.length === 0 || path.includes(attribute)) sources.set(origin.block, origin);
      } else if (origin.type !== 'template_file') hasOther ||= path.some((name) => /token/i.test(name));
      else if (!templates.has(origin.block)) {
        templates.add(origin.block);
        pending.push([expressionsIn(origin.block.body), origin.module]);
      }
    }
  }
  const [source] = sources.values();
  const isSole = sources.size === 1 && !hasOther && !source?.block.body.names.includes('for_each');
  return { source: isSole ? source : undefined, mayHaveToken: sources.size > 0 || hasOther };
}

/** Whether a computed path can only be that of a file which the configuration writes. */
export function isWrittenPath(
  paths: readonly Expression[],
  module: Module,
  configuration: Configuration,
): boolean {
  const origins = originsOf(paths, module, configuration);
  // An expression around an optional resource may fall back on a path that is written out.
  const isDirect = (writer: Writer) =>
    writer.module === module && paths.every((path) => resolveAlias(path, module).kind === 'reference');
  const isChosen = paths.some((path) => resolveAlias(path, module).kind === 'conditional');
  return (
    origins.length > 0 &&
    !isChosen &&
    origins.every((origin) => isWriter(origin) && (isDirect(origin) || !isOptional(origin, configuration)))
  );
}

export function traceWriters(writers: readonly Writer[], configuration: Configuration): ContentTrace {
  return traceContent(
    writers.map((writer) => [contentOf(writer), writer.module]),
    configuration,
  );
}
