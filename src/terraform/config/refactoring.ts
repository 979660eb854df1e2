import { cached } from '../../base/cached.ts';
import { type Block, type Expression, literalString } from '../hcl/syntax.ts';
import { canonicalAddress, withoutKeys } from '../state/index.ts';
import type { Flavour } from '../version.ts';
import type { Configuration } from './index.ts';
import type { Module } from './module.ts';

const MODULE_STEP = String.raw`module\.[^.[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.`;

/** Where the configuration's `moved` blocks take an address in the state. */
export function movedAddress(address: string, configuration: Configuration | undefined): string {
  const follow = (current: string, unused: readonly Statement[]): string => {
    for (const [at, statement] of unused.entries()) {
      const moved = move(current, statement);
      if (moved) return follow(moved, unused.toSpliced(at, 1));
    }
    return current;
  };
  return follow(address, statementsOf('moved', configuration));
}

/** Whether a `removed` block takes the address out of the state, and leaves the object as it is. */
export async function isForgotten(
  address: string,
  configuration: Configuration | undefined,
  flavour: () => Promise<Flavour | undefined>,
): Promise<boolean> {
  const removal = statementsOf('removed', configuration).find(({ module, block }) => {
    const from = [module.address, addressIn(block.body.attribute('from'))].filter(Boolean).join('.');
    return `${withoutKeys(address)}.`.startsWith(`${from}.`);
  });
  if (!removal) return false;
  const destroy = removal.block.body.blocks('lifecycle')[0]?.body.attribute('destroy');
  // Terraform destroys by default, and OpenTofu forgets.
  return destroy ? /^"?false"?$/.test(destroy.text) : (await flavour()) === 'tofu';
}

interface Statement {
  readonly module: Module;
  readonly block: Block;
}

const statements = new WeakMap<Configuration, Record<string, Statement[]>>();

function statementsOf(type: 'moved' | 'removed', configuration: Configuration | undefined): Statement[] {
  if (!configuration) return [];
  const known = cached(statements, configuration, (): Record<string, Statement[]> => ({}));
  known[type] ??= configuration.modules.flatMap((module) => {
    try {
      return module.blocks(type).map((block) => ({ module, block }));
    } catch {
      // Terraform reports a file that does not parse.
      return [];
    }
  });
  return known[type];
}

/** A statement applies within each instance of its module. */
function move(address: string, { module, block }: Statement): string | undefined {
  const [from, to] = ['from', 'to'].map((name) => addressIn(block.body.attribute(name)));
  const depth = module.key === '' ? 0 : module.key.split('.').length;
  const [prefix] = new RegExp(`^(?:${MODULE_STEP}){${depth}}`).exec(address) ?? [];
  if (!from || !to || prefix === undefined || !address.startsWith(prefix + from)) return undefined;
  if (withoutKeys(prefix).replace(/\.$/, '') !== module.address) return undefined;
  const rest = address.slice(prefix.length + from.length);
  // With a key on either side, the statement is about one instance and not all of them.
  const isWhole = !from.endsWith(']') && !to.endsWith(']');
  return /^(?:$|\.)/.test(rest) || (isWhole && rest.startsWith('[')) ? prefix + to + rest : undefined;
}

/** In JSON syntax, an address is written as a string. */
function addressIn(expression: Expression | undefined): string | undefined {
  return expression && canonicalAddress(literalString(expression) ?? expression.text);
}
