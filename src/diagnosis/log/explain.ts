import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { ChalkInstance } from 'chalk';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { redact } from '../../base/redact.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { adviceValuesIn } from '../advice-values.ts';
import { type Cause, classify, isMissingCluster, tellsOfEndedLogin } from '../causes.ts';
import { allFindings, type KnownValues } from '../findings.ts';
import { adviceText, renderFinding } from '../render.ts';
import { MAX_LOG_BYTES, tooLarge } from './lines.ts';
import { type ParsedLog, readLog } from './read.ts';

type Stdin = AsyncIterable<Uint8Array> & { readonly isTTY?: boolean };

const PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EISDIR: 'it is a folder, and tfauth needs the file that holds the log',
  EACCES: 'permission is denied',
};

/** Reads the file, or standard input when there is none or it is `-`. */
export async function loadLog(file: string | undefined, stdin: Stdin): Promise<ParsedLog> {
  if (file === undefined && stdin.isTTY) {
    throw new TfauthError(
      'no log to explain. Name a file, or pipe one in: terraform apply 2>&1 | tfauth explain',
    );
  }
  const path = file === '-' ? undefined : file;
  try {
    if (path !== undefined && (await stat(path)).size > MAX_LOG_BYTES) throw tooLarge();
    return await readLog(path === undefined ? stdin : createReadStream(path));
  } catch (error) {
    const code = codeOf(error);
    if (code === undefined) throw error;
    const name = path === undefined ? 'standard input' : JSON.stringify(path);
    throw new TfauthError(`cannot read ${name}: ${PROBLEMS[code] ?? messageOf(error)}`);
  }
}

/** The text has one block for each cause, or several where their advice differs. */
export function explainAsText(log: ParsedLog, palette: ChalkInstance): string {
  const findings = allFindings(errorsOf(log), knownFrom(log), causeOf);
  const blocks = findings.map((finding) => renderFinding(finding, palette));
  return blocks.join('\n\n') || 'No errors found. Terraform prints them to stderr, so save a log with 2>&1.';
}

/** The JSON has one item for each error. */
export function explainAsJson(log: ParsedLog): string {
  const known = knownFrom(log);
  const failures = errorsOf(log).map((error) => ({
    cause: causeOf(error),
    address: error.address && redact(error.address),
    advice: allFindings([error], known, causeOf).map(adviceText).join('\n'),
    unit: error.unit === undefined ? null : redact(error.unit),
  }));
  return JSON.stringify({ version: 1, failures }, null, 2);
}

/** The errors in their order, with the addresses that Terraform leaves out. */
function errorsOf({ errors, clues }: ParsedLog): Diagnostic[] {
  const named = [...groupBy(errors, ({ unit }) => unit)].flatMap(([unit, own]) => {
    const withAddresses = clues.get(unit)?.history.withAddresses(own) ?? own;
    return own.map((error, at) => [error, withAddresses[at]] as const);
  });
  const byError = new Map(named);
  return errors.map((error) => byError.get(error) ?? error);
}

function knownFrom({ errors, tool, clues }: ParsedLog): KnownValues {
  const ended = new Set(errors.filter(tellsOfEndedLogin).map(({ unit }) => unit));
  return (error) => ({
    tool,
    hasLoginEnded: ended.has(error.unit),
    ...clues.get(error.unit)?.valuesFor(error, adviceValuesIn(error).cloud),
  });
}

/** A run reports a missing cluster only if state has its objects. A log does not show state, so this always does. */
function causeOf(error: Diagnostic): Cause {
  const cause = classify(error);
  return cause === 'other' && isMissingCluster(error) ? 'cluster-unconfigured' : cause;
}
