// Answers a shell that asks for completions, in the way that Terraform and Terragrunt do: by COMP_LINE.
import { spawnSync } from 'node:child_process';
import type { Command } from 'commander';
import { orUndefined } from '../base/errors.ts';
import { optionsFromEnvironment } from '../base/settings/index.ts';
import { chooseProgram } from '../terraform/choose-program.ts';
import { findProgram } from '../terraform/process/binary.ts';
import { isNamedTerragrunt, routeOf } from '../terragrunt/route.ts';
import { allCommands } from './commands/index.ts';
import { OWN_COMMANDS, ownWordCount } from './split-arguments.ts';

const VALUES: Readonly<Record<string, readonly string[]>> = { '--refresh-auth': ['auto', 'always', 'never'] };

export async function completeLine(): Promise<number> {
  const { COMP_LINE = '', COMP_POINT } = process.env;
  const line = COMP_LINE.slice(0, COMP_POINT ? Number(COMP_POINT) : undefined);
  const words = line.trimStart().split(/\s+/).slice(1);
  const typed = words.pop() ?? '';
  const count = ownWordCount(words);
  const rest = words.slice(count);
  const [first] = rest;

  const matching = (all: readonly string[]) => all.filter((word) => word.startsWith(typed));
  const found: string[] = [];
  if (count > words.length) found.push(...matching(VALUES[words.at(-1) ?? ''] ?? []));
  else if (first === undefined || OWN_COMMANDS.includes(first))
    found.push(...matching(wordsOf(await allCommands(rest), rest, typed)));
  if (count <= words.length && !OWN_COMMANDS.includes(first ?? ''))
    found.push(...(await fromWrappedTool(words.slice(0, count), rest, typed).catch(() => [])));
  process.stdout.write([...new Set(found)].map((word) => `${word}\n`).join(''));
  return 0;
}

function wordsOf(program: Command, words: readonly string[], typed: string): string[] {
  const command = words.reduce(
    (parent, word) => parent.commands.find((each) => each.name() === word) ?? parent,
    program,
  );
  if (typed.startsWith('-')) return [...command.options.flatMap(({ long }) => long ?? []), '--help'];
  const choices = command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices);
  return [...command.commands.map((each) => each.name()), ...choices];
}

async function fromWrappedTool(
  own: readonly string[],
  args: readonly string[],
  typed: string,
): Promise<string[]> {
  const { env } = process;
  const binary =
    /(?:^| )--binary[ =](\S+)/.exec(own.join(' '))?.[1] ??
    orUndefined(() => optionsFromEnvironment(env).binary);
  const route = routeOf({ args, env, folder: process.cwd(), linkedAs: undefined, binary }, () => false);
  const program =
    route === 'terragrunt'
      ? findProgram(binary && isNamedTerragrunt(binary) ? binary : 'terragrunt', env)
      : await chooseProgram(binary, args, env);
  if (!program) return [];
  const line = ['tool', ...args, typed].join(' ');
  // It gets no arguments, so a program that ignores COMP_LINE can only print its help.
  const { stdout, status } = spawnSync(program, {
    env: { ...env, COMP_LINE: line, COMP_POINT: String(line.length), CHECKPOINT_DISABLE: '1' },
    stdio: ['ignore', 'pipe', 'ignore'],
    encoding: 'utf8',
    timeout: 10_000,
  });
  return status === 0 ? stdout.split('\n').filter(Boolean) : [];
}
