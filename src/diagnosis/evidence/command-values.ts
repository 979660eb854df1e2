import { destroys, flagsNamed, flagValue, type Invocation } from '../../terraform/command-line/arguments.ts';
import type { Tool } from '../../terraform/process/tool.ts';
import type { AdviceValues } from '../advice-values.ts';

/** What a printed command needs to work on the same configuration and state as this one. */
export function commandValues(
  { tool, unit }: { readonly tool: Tool; readonly unit?: string | undefined },
  invocation: Invocation,
): Partial<AdviceValues> {
  const isDestroy = destroys(invocation);
  // Terragrunt supplies a unit's options itself.
  if (unit !== undefined) return { tool: 'terragrunt', unit, isDestroy };
  return {
    tool: tool.name,
    isDestroy,
    globalOptions: invocation.chdir === undefined ? [] : [`-chdir=${invocation.chdir}`],
    variableOptions: flagsNamed(invocation, 'var-file').map(({ value }) => `-var-file=${value}`),
    replaceOptions: flagsNamed(invocation, 'replace').map(({ value }) => `-replace=${value}`),
    hasVariablesOnLine: flagsNamed(invocation, 'var').length > 0,
    stateFile: flagValue(invocation, 'state-out') ?? flagValue(invocation, 'state'),
  };
}
