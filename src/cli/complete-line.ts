// Answers a shell that asks for completions, in the way that Terraform and Terragrunt do: by COMP_LINE.
import { spawnSync } from 'node:child_process';
import type { Command } from 'commander';
import { orUndefined } from '../base/errors.ts';
import { optionsFromEnvironment } from '../base/settings/index.ts';
import { DOCTOR_FLAGS } from '../doctor/target.ts';
import { chooseProgram } from '../terraform/choose-program.ts';
import { findProgram } from '../terraform/process/binary.ts';
import { isNamedTerragrunt, routeOf } from '../terragrunt/route.ts';
import { allCommands } from './commands/index.ts';
import { OWN_COMMANDS, ownWordCount } from './split-arguments.ts';

const VALUES: Readonly<Record<string, readonly string[]>> = { '--refresh-auth': ['auto', 'always', 'never'] };

export async function completeLine(): Promise<number> {
  // After the command's name, bash passes the word that it will replace, which starts after any `=`.
  const [, bashWord] = process.argv.slice(3);
  const { COMP_LINE = '', COMP_POINT } = process.env;
  const line = COMP_LINE.slice(0, COMP_POINT ? Number(COMP_POINT) : undefined);
  const words = line
    .replace(/^\s*(\w+=\S*\s+)*/, '')
    .split(/\s+/)
    .slice(1);
  const typed = words.pop() ?? '';
  const count = ownWordCount(words);
  const rest = words.slice(count);
  // Terraform's -chdir may stand before `doctor`.
  const followsChdir = rest[0]?.startsWith('-chdir=') === true;
  const own = rest.slice(followsChdir ? 1 : 0);
  const isOwn = OWN_COMMANDS.includes(own[0] ?? '');

  const found: string[] = [];
  if (followsChdir && own.length === 0) found.push(...['doctor'].filter((word) => word.startsWith(typed)));
  else if (isOwn || own.length === 0) {
    const offered = wordsOf(await allCommands(own), own, words.at(-1), typed).filter((word) =>
      word.startsWith(typed),
    );
    const kept = bashWord !== undefined && typed.endsWith(bashWord) ? typed.length - bashWord.length : 0;
    found.push(...offered.map((word) => word.slice(kept)));
  }
  if (count <= words.length && !isOwn)
    found.push(...(await fromWrappedTool(words.slice(0, count), rest, typed).catch(() => [])));
  process.stdout.write([...new Set(found)].map((word) => `${word}\n`).join(''));
  return 0;
}

function wordsOf(
  program: Command,
  path: readonly string[],
  previous: string | undefined,
  typed: string,
): readonly string[] {
  const command = path.reduce(
    (parent, word) => parent.commands.find((each) => each.name() === word) ?? parent,
    program,
  );
  const valuesOf = (name: string | undefined) => {
    const option = command.options.find(({ long, required }) => long === name && required);
    return option && (option.argChoices ?? VALUES[name ?? ''] ?? []);
  };
  const values = valuesOf(previous);
  if (values) return values;
  const [, name] = /^(--[^=]+)=/.exec(typed) ?? [];
  if (name) return (valuesOf(name) ?? []).map((value) => `${name}=${value}`);
  if (typed.startsWith('-')) {
    const options = command.options.flatMap(({ long, hidden }) => (long && !hidden ? long : []));
    return [...options, '--help', ...(command.name() === 'doctor' ? DOCTOR_FLAGS : [])];
  }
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
  const lines = status === 0 ? stdout.split('\n').filter(Boolean) : [];
  // A script named terraform may lead back to tfauth, which has then printed its help.
  if (lines.some((each) => /\s/.test(each.trim()))) return [];
  // tfauth translates `run-all` for a Terragrunt that no longer has it.
  return route === 'terragrunt' && args.length === 0 && 'run-all'.startsWith(typed)
    ? [...lines, 'run-all']
    : lines;
}
