import type { AdviceValues } from '../advice-values.ts';
import { type Step, terraform } from './commands.ts';

/** The way through a replacement of the cluster that a provider's host comes from. */
export function replacementSteps(
  { address, reason }: { readonly address: string; readonly reason?: string | undefined },
  values: Partial<AdviceValues>,
): Step[] {
  return [
    {
      text: `Everything in the cluster will be lost. If that is not what you want, undo what forces the replacement${reason ? ` (${reason})` : ''}.`,
    },
    {
      text: `The provider has no host until the new cluster is there. To go on, replace it by itself${values.hasVariablesOnLine ? ', adding your -var options' : ''}, and then run the command again, which creates its objects anew:`,
      commands: [applyOnly(address, values)],
    },
  ];
}

export function applyOnly(address: string, values: Partial<AdviceValues>): string {
  const { variableOptions = [], replaceOptions = [] } = values;
  return terraform(
    { ...values, text: '' },
    'apply',
    ...variableOptions,
    ...replaceOptions,
    `-target=${address}`,
  );
}
