import { resolve } from 'node:path';
import { type Environment, firstSet } from '../base/environment.ts';

/** One of Terragrunt's own flags. Names have no leading dashes. */
export interface OwnFlag {
  readonly modern: string;
  /** The name in Terragrunt 0.67. */
  readonly legacy: string;
  readonly takesValue: boolean;
}

export const LEGACY_PREFIX = 'terragrunt-';

/** The modern name, then the legacy one where more than the prefix differs. `=` marks a flag with a value. */
const TABLE = `
  auth-provider-cmd=
  backend-require-bootstrap            fail-on-state-bucket-creation
  config=
  dependency-fetch-output-from-state   fetch-dependency-output-from-state
  disable-bucket-update
  disable-command-validation
  download-dir=
  experiment=
  feature=
  graph-root=
  iam-assume-role=                     iam-role
  iam-assume-role-duration=
  iam-assume-role-session-name=
  iam-assume-role-web-identity-token=  iam-web-identity-token
  inputs-debug                         debug
  json-out-dir=
  log-custom-format=
  log-disable
  log-format=
  log-level=
  log-show-abs-paths
  no-auto-approve
  no-auto-init
  no-auto-retry
  no-color
  no-destroy-dependencies-check
  non-interactive
  out-dir=
  parallelism=
  provider-cache
  provider-cache-dir=
  provider-cache-hostname=
  provider-cache-port=
  provider-cache-registry-names=
  provider-cache-token=
  queue-exclude-dir=                   exclude-dir
  queue-exclude-external               ignore-external-dependencies
  queue-excludes-file=                 excludes-file
  queue-ignore-dag-order               ignore-dependency-order
  queue-ignore-errors                  ignore-dependency-errors
  queue-include-dir=                   include-dir
  queue-include-external               include-external-dependencies
  queue-include-units-reading=
  queue-strict-include                 strict-include
  report-file=
  report-format=
  source=
  source-map=
  source-update
  strict-control=
  tf-forward-stdout                    forward-tf-stdout
  tf-path=                             tfpath
  units-that-include=                  modules-that-include
  use-partial-parse-config-cache
  working-dir=`;

export const OWN_FLAGS: readonly OwnFlag[] = TABLE.trim()
  .split('\n')
  .map((row) => {
    const [first = '', renamed] = row.trim().split(/\s+/);
    const modern = first.replace('=', '');
    return { modern, legacy: LEGACY_PREFIX + (renamed ?? modern), takesValue: first.endsWith('=') };
  });

/** Terraform has flags of these names too, and takes them with two dashes. */
const SHARED_NAMES = ['config', 'no-color', 'parallelism'];

/** One word of the command line, or a flag from the table together with its value. */
export interface Argument {
  readonly words: readonly string[];
  /** The name without dashes, if the word has the form of a Terragrunt flag. */
  readonly name?: string | undefined;
  readonly flag?: OwnFlag | undefined;
  readonly value?: string | undefined;
}

/** All that follows `--` is Terraform's, and comes back as plain words. */
export function readArguments(args: readonly string[]): Argument[] {
  const words = [...args];
  const found: Argument[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === '--') return [...found, ...[word, ...words].map((each) => ({ words: [each] }))];
    const [, name, inline] = /^(?:--|-(?=terragrunt-|all$|a$))([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    const flag = OWN_FLAGS.find(({ modern, legacy }) => name === modern || name === legacy);
    const separate = flag?.takesValue && inline === undefined ? words.splice(0, 1) : [];
    found.push({ words: [word, ...separate], name, flag, value: inline ?? separate[0] });
  }
  return found;
}

export function isAllFlag({ name, value = 'true' }: Argument): boolean {
  return (name === 'all' || name === 'a') && value === 'true';
}

/** Whether the command runs over many units. A filter implies `--all`. */
export function isMultiUnit(args: readonly string[], env: Environment): boolean {
  const list = readArguments(args);
  return (
    ['run-all', 'stack', 'graph'].includes(operandsOf(list)[0] ?? '') ||
    list.some((argument) => isAllFlag(argument) || /^(graph$|filter)/.test(argument.name ?? '')) ||
    ['TG_ALL', 'TG_GRAPH', 'TG_FILTER'].some((name) => !/^(0|false)$/i.test(firstSet(env, name) ?? '0'))
  );
}

/** Whether the argument is a flag that Terragrunt has and Terraform does not. */
export function isTerragruntFlag(argument: Argument): boolean {
  const { name = '', flag } = argument;
  return name.startsWith(LEGACY_PREFIX) || isAllFlag(argument) || (!!flag && !SHARED_NAMES.includes(name));
}

/** The words that are neither a flag nor a known flag's value. The first is the command. */
export function operandsOf(list: readonly Argument[]): string[] {
  return list.flatMap(({ words: [word = '-'] }) => (word.startsWith('-') ? [] : word));
}

/** The value that the command line gives a flag, under either of its names. */
export function flagValue(args: readonly string[], modern: string): string | undefined {
  return readArguments(args).findLast(({ flag }) => flag?.modern === modern)?.value;
}

/** Terragrunt's working folder. */
export function stackRoot(args: readonly string[], env: Environment): string {
  return resolve(
    flagValue(args, 'working-dir') ?? firstSet(env, 'TG_WORKING_DIR', 'TERRAGRUNT_WORKING_DIR') ?? '.',
  );
}
