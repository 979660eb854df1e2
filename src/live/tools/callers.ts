import { basename } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { type Expression, expressionsIn } from '../../terraform/hcl/syntax.ts';
import { resolveAlias } from '../providers/connection.ts';
import type { TokenUse } from '../uses/index.ts';
import { simpleCommandsOf } from '../uses/script.ts';
import { tokensIn } from './tokens-in.ts';

/** What can be seen of a call from outside. Terraform does not say which of its programs made it. */
export interface CallEvidence {
  readonly token: string;
  /** The call's own command line, then those of its ancestors up to Terraform. */
  readonly commandLines: readonly string[];
  /** The variables that the call has and Terraform has not. */
  readonly addedVariables: Environment;
  /** The file that holds the token, if one does. */
  readonly file: string | undefined;
  /** The token, or its file, was there before Terraform started. */
  readonly isOld: boolean;
}

export interface Uses {
  /** Every provisioner and data source that runs a program. */
  readonly programs: readonly TokenUse[];
  /** Every block that is given a token. */
  readonly given: readonly TokenUse[];
}

const INTERPOLATION = /(?<![$%])[$%]\{(?:[^{}]|\{[^{}]*\})*\}/g;
/** A token flag, and if Terraform fills in its value, how that begins. */
const TOKEN_FLAG = /--(?:kube-)?token(?:=|\s+|",\s*)(?:\\?["'])*(\$\{|(?:var|local|data|module|self)\.)?/g;

export interface UsesBehind {
  readonly uses: readonly TokenUse[];
  /** False if the token was not seen on its way, so that a script may have fetched it as somebody else after all. */
  readonly isCertain: boolean;
}

/** The uses through which the configuration gave a call its token. Undefined if nothing suggests that it did. */
export function usesBehind(evidence: CallEvidence, { programs, given }: Uses): UsesBehind | undefined {
  const { token, file, addedVariables, isOld } = evidence;
  const { callers, commands } = possibleCallers(evidence.commandLines, programs);
  const declared = Object.entries(addedVariables).filter(([name]) =>
    callers.some((use) => declares(use, name)),
  );
  const handedOver = [...commands, ...declared.map(([, value = '']) => value)].flatMap(tokensIn);
  if (handedOver.includes(token)) return { uses: callers, isCertain: true };

  const all = (test: (use: TokenUse) => boolean) => callers.length > 0 && callers.every(test);
  const flagsOf = (use: TokenUse) => [...(commandOf(use)?.text ?? '').matchAll(TOKEN_FLAG)];
  const takesFromShell = (use: TokenUse) => flagsOf(use).some(([, interpolation]) => !interpolation);
  // A shell that has become its last command no longer shows what Terraform gave it.
  if (!file && commands.length === 0 && all((use) => flagsOf(use).length > 0)) {
    if (callers.some(takesFromShell)) return undefined;
    const fits = (use: TokenUse) => mayHaveBecome(use, evidence.commandLines[0] ?? '');
    return { uses: callers, isCertain: callers.some(fits) && !programs.filter(takesFromShell).some(fits) };
  }
  if (isOld) return undefined;
  if (handedOver.length === 0 && all(({ origins }) => origins.length > 0))
    return { uses: callers, isCertain: false };
  const writers = file ? given.filter((use) => textOf(use).includes(basename(file))) : [];
  return writers.length > 0 ? { uses: writers, isCertain: false } : undefined;
}

/**
 * The uses whose commands fit the running processes best, and the command lines that show one of them whole. A command
 * that is computed fits any.
 */
function possibleCallers(commandLines: readonly string[], programs: readonly TokenUse[]) {
  const written = programs.map((use) => ({ use, words: wordsOf(use) }));
  const shows = (line: string, words: readonly string[]) =>
    words.length > 0 && words.every((word) => line.includes(word));
  const ancestors = commandLines.slice(1);
  const commands = ancestors.filter((line) => written.some(({ words }) => shows(line, words)));
  const everything = commandLines.join(' ');
  const scores = written.map(({ words }) =>
    commands.length > 0
      ? Number(commands.some((line) => shows(line, words))) * words.length
      : words.filter((word) => everything.includes(word)).length,
  );
  const best = Math.max(...scores);
  const callers = written.filter(({ words }, at) => scores[at] === best || words.length === 0);
  return { callers: callers.map(({ use }) => use), commands };
}

/** Whether the use has a command with a token flag whose plain words are all on this command line. */
function mayHaveBecome(use: TokenUse, line: string): boolean {
  return simpleCommandsOf(use).some((command) => {
    // The shim takes these flags off the command line, and a substitution or a redirection is the shell's.
    const kept = command.replace(/--(?:(?:kube-)?token|kubeconfig)(?:=|\s+)[^\s(`]*/g, '');
    const [, rest = ''] = /\b(?:kubectl|helm)\s([^<>(`]*)/.exec(kept) ?? [];
    const words = rest.split(/\s+/).filter((word) => /^[a-z][a-z\d./-]*$/.test(word));
    return command.search(TOKEN_FLAG) >= 0 && words.every((word) => line.includes(word));
  });
}

function commandOf({ body, module }: TokenUse): Expression | undefined {
  const command = body.attribute('command') ?? body.attribute('program');
  return command && resolveAlias(command, module);
}

/** The words that are written out in a command. */
function wordsOf(use: TokenUse): string[] {
  const command = commandOf(use);
  const texts = (command?.kind === 'tuple' ? command.parts : [command]).flatMap((part) => {
    if (part?.kind === 'literal') return String(part.value);
    if (part?.kind !== 'template') return [];
    return part.text
      .replace(/^\(<<-?(\w+)(.*)\1\s*\)$/s, '$2')
      .replace(INTERPOLATION, ' ')
      .replace(/\\./g, ' ');
  });
  return [...new Set(texts.join(' ').match(/[\w./-]{2,}/g))];
}

/** Whether a provisioner's `environment` sets the variable, or may. */
function declares({ body, module }: TokenUse, name: string): boolean {
  const written = body.attribute('environment');
  const environment = written && resolveAlias(written, module);
  if (environment?.kind !== 'object') return environment !== undefined;
  return environment.entries.some(([key = name]) => key === name);
}

function textOf({ body, module }: TokenUse): string {
  return expressionsIn(body)
    .map((expression) => resolveAlias(expression, module).text)
    .join('\n');
}
