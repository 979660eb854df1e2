import * as z from 'zod/mini';
import { lazily } from '../../base/cached.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { type Flag, flagsNamed, flagValue, type Invocation, withFlags } from '../command-line/arguments.ts';
import { quote, unquote } from '../hcl/quote.ts';
import type { Captured, CaptureOptions, Tool } from '../process/tool.ts';

/** One resource instance in state. */
export interface StateObject {
  readonly address: string;
  readonly mode: string;
  readonly type: string;
  /** Such as `module.a.provider["registry.terraform.io/hashicorp/helm"].alias`. */
  readonly provider: string;
  readonly isTainted: boolean;
  /** Set on an object that has been replaced, and is yet to be deleted. */
  readonly deposed?: string | undefined;
  /** The resources that it depends on, however indirectly, without their keys. */
  readonly dependencies?: readonly string[] | undefined;
  readonly attributes: unknown;
}

const stateSchema = lazily(() =>
  z.object({
    resources: z.optional(
      z.array(
        z.object({
          module: z.optional(z.string()),
          mode: z.string(),
          type: z.string(),
          name: z.string(),
          provider: z.optional(z.string()),
          instances: z.array(
            z.object({
              index_key: z.optional(z.union([z.string(), z.number()])),
              status: z.optional(z.string()),
              deposed: z.optional(z.string()),
              // OpenTofu names it here when the provider block has `for_each`.
              provider: z.optional(z.string()),
              dependencies: z.optional(z.array(z.string())),
              attributes: z.optional(z.unknown()),
            }),
          ),
        }),
      ),
    ),
  }),
);

/** The state that the invocation reads. Undefined when reading it fails or times out. */
export async function readState(...source: Parameters<typeof stateText>): Promise<StateObject[] | undefined> {
  const text = await stateText(...source);
  return text === undefined ? undefined : parseState(text);
}

export async function stateText(
  tool: Tool,
  invocation: Invocation,
  root: string,
  options: CaptureOptions = {},
): Promise<string | undefined> {
  const file = flagValue(invocation, 'state');
  if (file) return readOptional(resolvePath(root, file));
  const pull = { ...invocation, command: 'state pull', flags: [], operands: [] };
  const { exitCode, stdout } = await stateCommand(
    tool,
    pull,
    flagsNamed(invocation, 'var', 'var-file'),
    options,
  );
  return exitCode === 0 ? stdout.slice(Math.max(0, stdout.search(/^\{/m))) : undefined;
}

/** OpenTofu's backend and encryption may use variables. Versions that have no use for the flags reject them. */
export async function stateCommand(
  tool: Tool,
  command: Invocation,
  variables: readonly Flag[],
  options: CaptureOptions,
): Promise<Captured> {
  const takesVariables = variables.length > 0 && (await tool.version())?.flavour === 'tofu';
  const result = takesVariables ? await tool.capture(withFlags(command, ...variables), options) : undefined;
  return result?.exitCode === 0 ? result : tool.capture(command, options);
}

/** The current object of each instance. */
export function parseState(text: string): StateObject[] | undefined {
  return allObjects(text)?.filter(({ deposed }) => !deposed);
}

/** Every object in a state, the deposed ones included. */
export function allObjects(text: string): StateObject[] | undefined {
  if (text.trim() === '') return [];
  return stateSchema()
    .safeParse(parseJson(text))
    .data?.resources?.flatMap((resource) =>
      resource.instances.map(({ index_key: key, status, deposed, provider, dependencies, attributes }) => ({
        address: instanceAddress(resource, key),
        mode: resource.mode,
        type: resource.type,
        provider: provider ?? resource.provider ?? '',
        isTainted: status === 'tainted',
        deposed,
        dependencies,
        attributes,
      })),
    );
}

export function instanceAddress(
  { module, mode, type, name }: { module?: string | undefined; mode: string; type: string; name: string },
  key: string | number | undefined,
): string {
  const index = key === undefined ? '' : `[${typeof key === 'string' ? quote(key) : key}]`;
  return [module, mode === 'data' ? 'data' : '', type, name + index].filter(Boolean).join('.');
}

/** One spelling for an address, however its keys are escaped and spaced. */
export function canonicalAddress(address: string): string {
  return address.replace(/"(?:[^"\\]|\\.)*"|\s+/g, (part) =>
    part.startsWith('"') ? quote(unquote(part)) : '',
  );
}

/** A value that changes with every write of the state. The text will not do: Terraform reorders its check results. */
export function stateVersion(text: string): string {
  const version = z.object({ lineage: z.string(), serial: z.number() }).safeParse(parseJson(text)).data;
  return version ? `${version.lineage} ${version.serial}` : text;
}

/** State keeps the type beside a value whose schema leaves it open. */
export function withoutType(value: unknown): unknown {
  return isRecord(value) && Object.keys(value).sort().join() === 'type,value' ? value.value : value;
}

/** `module.a["x"].helm_release.b[0]` is an instance of `module.a.helm_release.b`. */
export function withoutKeys(address: string): string {
  return address.replace(/\[(?:\d+|"(?:[^"\\]|\\.)*")\]/g, '');
}
