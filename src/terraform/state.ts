import * as z from 'zod/mini';
import { isRecord, parseJson } from '../base/json.ts';
import { lazily } from '../base/lazily.ts';
import { resolvePath } from '../base/paths.ts';
import { type Flag, flagsNamed, flagValue, type Invocation } from './arguments.ts';
import { quote } from './hcl/quote.ts';
import { readOptional } from './manifest.ts';
import type { Tool } from './tool.ts';

/** One resource instance in state. */
export interface StateObject {
  readonly address: string;
  readonly mode: string;
  readonly type: string;
  /** Such as `module.a.provider["registry.terraform.io/hashicorp/helm"].alias`. */
  readonly provider: string;
  readonly isTainted: boolean;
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
          provider: z.string(),
          instances: z.array(
            z.object({
              index_key: z.optional(z.union([z.string(), z.number()])),
              status: z.optional(z.string()),
              deposed: z.optional(z.string()),
              attributes: z.optional(z.unknown()),
            }),
          ),
        }),
      ),
    ),
  }),
);

/** The state that the invocation reads. Undefined when it cannot be had, or not in time. */
export async function readState(...source: Parameters<typeof stateText>): Promise<StateObject[] | undefined> {
  const text = await stateText(...source);
  return text === undefined ? undefined : parseState(text);
}

export async function stateText(
  tool: Tool,
  invocation: Invocation,
  root: string,
  timeout?: number,
): Promise<string | undefined> {
  const file = flagValue(invocation, 'state');
  if (file) return readOptional(resolvePath(root, file));
  const pull = async (flags: readonly Flag[]) => {
    const command = { ...invocation, command: 'state pull', flags, operands: [] };
    const { exitCode, stdout } = await tool.capture(command, { timeout });
    return exitCode === 0 ? stdout.slice(Math.max(0, stdout.search(/^\{/m))) : undefined;
  };
  // OpenTofu's backend and encryption may use variables. Releases that have no use for the flags reject them.
  const variables = flagsNamed(invocation, 'var', 'var-file');
  const takesVariables = variables.length > 0 && (await tool.release())?.flavour === 'tofu';
  return (takesVariables ? await pull(variables) : undefined) ?? pull([]);
}

export function parseState(text: string): StateObject[] | undefined {
  if (text.trim() === '') return [];
  return stateSchema()
    .safeParse(parseJson(text))
    .data?.resources?.flatMap(({ module, mode, type, name, provider, instances }) =>
      instances
        .filter(({ deposed }) => !deposed)
        .map(({ index_key: key, status, attributes }) => {
          const index = key === undefined ? '' : `[${typeof key === 'string' ? quote(key) : key}]`;
          const address = [module, mode === 'data' ? 'data' : '', type, name + index]
            .filter(Boolean)
            .join('.');
          return { address, mode, type, provider, isTainted: status === 'tainted', attributes };
        }),
    );
}

/** Differs after any write. The text can differ without one, as Terraform reorders its check results. */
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
