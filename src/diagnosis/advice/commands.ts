import { isAbsolute, join } from 'node:path';
import { shellCommand, shellWord } from '../../base/shell.ts';
import type { AdviceValues } from '../advice-values.ts';

export interface Step {
  readonly text: string;
  /** Set when the text is likely but not established. */
  readonly guess?: boolean | undefined;
  /** Each is one line for a POSIX shell. */
  readonly commands?: readonly string[] | undefined;
  /** HCL or YAML to add. */
  readonly snippet?: string | undefined;
}

export interface Advice {
  readonly headline: string;
  steps(values: AdviceValues): readonly Step[];
}

/** A Terraform command as this user would type it, in the unit's folder if there is one. */
export function terraform(
  { tool, unit, globalOptions = [] }: AdviceValues,
  ...words: readonly string[]
): string {
  if (unit === undefined || unit === '.')
    return shellCommand([tool ?? 'terraform', ...globalOptions, ...words]);
  const folder = shellWord(unit.startsWith('-') ? `./${unit}` : unit);
  return `(cd ${folder} && ${shellCommand(['terragrunt', ...words])})`;
}

/** The `doctor` command for the configuration that failed. */
export function doctor(
  { unit, globalOptions = [], variableOptions = [] }: AdviceValues,
  ...options: readonly string[]
): string {
  const place = unit === undefined || unit === '.' ? globalOptions : [`-chdir=${unit}`];
  return shellCommand(['tfauth', 'doctor', ...options, ...place, ...variableOptions]);
}

/** Points to `doctor --fix`, which takes no `-state`. It is no step's command, since the commands below it do the same. */
export function offerRepair(values: AdviceValues, repair: string): Step[] {
  const text = `\`${doctor(values, '--fix')}\` offers to ${repair}, with a backup, where it can prove that this is right. Or by hand:`;
  return values.stateFile ? [] : [{ text }];
}

export function describeEks({ cluster = 'CLUSTER' }: AdviceValues, query: string): string {
  return shellCommand(['aws', 'eks', 'describe-cluster', '--name', cluster, '--query', `cluster.${query}`]);
}

export function importCommand(values: AdviceValues, id: string): string {
  const { address = 'ADDRESS', variableOptions = [] } = values;
  return terraform(values, 'import', ...variableOptions, ...stateOption(values), address, id);
}

/** A backup, then `state rm`. A stamp in the backup's name keeps a second try from overwriting the first. */
export function stateRmCommands(
  values: AdviceValues,
  addresses: readonly string[],
  stamp?: string,
): string[] {
  const { unit, stateFile, globalOptions = [] } = values;
  const name = ['backup', unit !== '.' && unit?.replace(/\W/g, '-'), stamp].filter(Boolean).join('-');
  const folder = globalOptions.find((option) => option.startsWith('-chdir='))?.slice('-chdir='.length);
  const path = stateFile && (isAbsolute(stateFile) ? stateFile : join(folder ?? '.', stateFile));
  // `state pull` takes no -state.
  const backup = path
    ? shellCommand(['cp', path, `${name}.tfstate`])
    : `${terraform(values, 'state', 'pull')} > ${name}.tfstate`;
  return [backup, terraform(values, 'state', 'rm', ...stateOption(values), ...addresses)];
}

function stateOption({ stateFile }: AdviceValues): string[] {
  return stateFile ? [`-state=${stateFile}`] : [];
}
