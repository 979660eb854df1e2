import { shellCommand, shellWord } from '../../base/shell.ts';
import type { Clues } from '../clues.ts';

export interface Step {
  readonly text: string;
  /** Set when the text is likely but not established. */
  readonly guess?: boolean;
  /** Each is one line for a POSIX shell. */
  readonly commands?: readonly string[];
  readonly hcl?: string;
}

export interface Advice {
  readonly headline: string;
  steps(clues: Clues): readonly Step[];
}

/** A Terraform command as this user would type it, in the unit's folder if there is one. */
export function terraform({ tool, unit }: Clues, ...words: readonly string[]): string {
  if (unit === undefined || unit === '.') return shellCommand([tool ?? 'terraform', ...words]);
  const folder = shellWord(unit.startsWith('-') ? `./${unit}` : unit);
  return `(cd ${folder} && ${shellCommand(['terragrunt', ...words])})`;
}

export function describeEks({ cluster = 'CLUSTER' }: Clues, query: string): string {
  return shellCommand(['aws', 'eks', 'describe-cluster', '--name', cluster, '--query', `cluster.${query}`]);
}
