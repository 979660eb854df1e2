import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { ChalkInstance } from 'chalk';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { redact } from '../../base/redact.ts';
import { remedyFor } from '../../clouds/remedies.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { type AdviceValues, adviceValuesIn } from '../advice-values.ts';
import { type Cause, classify, isMissingCluster, tellsOfEndedLogin } from '../causes.ts';
import { onlyCloud } from '../cloud-names.ts';
import { loginCloudIn, loginKindIn } from '../ended-logins.ts';
import { allFindings, combine, type Finding, findingFor, valuesOf } from '../findings.ts';
import { adviceText, renderFinding } from '../render.ts';
import type { Clues } from './clues.ts';
import { MAX_LOG_BYTES, tooLarge } from './lines.ts';
import { type ParsedLog, readLog } from './read.ts';

type Stdin = AsyncIterable<Uint8Array> & { readonly isTTY?: boolean };

interface Explained {
  readonly error: Diagnostic;
  readonly cause: Cause;
  /** Made on demand, so that those of 10,000 errors need not be in memory together. */
  findings(): Finding[];
}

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
  const blocks = combine(explained(log).flatMap(({ findings }) => findings())).map((finding) =>
    renderFinding(finding, palette),
  );
  return blocks.join('\n\n') || 'No errors found. Terraform prints them to stderr, so save a log with 2>&1.';
}

/** The JSON has one item for each error. */
export function explainAsJson(log: ParsedLog): string {
  const failures = explained(log).map(({ error: { address, unit }, cause, findings }) => ({
    cause,
    address: address && redact(address),
    advice: findings().map(adviceText).join('\n'),
    unit: unit === undefined ? null : redact(unit),
  }));
  return JSON.stringify({ version: 1, failures }, null, 2);
}

/** Each error in its order, read together with the other errors and lines of its unit. */
function explained({ errors, tool, clues }: ParsedLog): Explained[] {
  const byError = new Map<Diagnostic, Explained>();
  for (const [unit, own] of groupBy(errors, (error) => error.unit)) {
    const lines = clues.get(unit);
    const named = lines?.history.withAddresses(own) ?? own;
    const endings = [
      ...own.filter(tellsOfEndedLogin).map((error) => adviceValuesIn(error).text),
      lines?.endedLogin,
    ].filter((text) => text !== undefined);
    const ending = onlyCloud(endings.map(loginCloudIn)) && endings[0];
    for (const [at, error] of own.entries())
      byError.set(
        error,
        explainOne(named[at] ?? error, { tool, hasLoginEnded: endings.length > 0 }, lines, ending),
      );
  }
  return errors.flatMap((error) => byError.get(error) ?? []);
}

/** `ending` is the text that tells of an ended login, if all such texts are of one cloud. */
function explainOne(
  error: Diagnostic,
  given: Partial<AdviceValues>,
  lines: Clues | undefined,
  ending: string | undefined,
): Explained {
  const own = causeOf(error);
  const known = () => ({ ...given, ...lines?.valuesFor(error) });
  const mayFollow =
    own === 'kubernetes-unauthorized' ||
    (own === 'exec-plugin' && /failed with exit code/.test(error.summary + error.detail));
  if (!ending || !mayFollow)
    return { error, cause: own, findings: () => allFindings([error], known, () => own) };
  // The login of another cloud than the cluster's explains nothing.
  const follows = (valuesOf(error, known()).cloud ?? loginCloudIn(ending)) === loginCloudIn(ending);
  const cause = follows ? 'cloud-credentials-expired' : own;
  const values = () => ({ ...known(), hasLoginEnded: follows, remedy: remedyFor(loginKindIn(ending)) });
  return { error, cause, findings: () => [findingFor(cause, [error], values)] };
}

/** A run reports a missing cluster only if state has its objects. A log does not show state, so this always does. */
function causeOf(error: Diagnostic): Cause {
  const cause = classify(error);
  return cause === 'other' && isMissingCluster(error) ? 'cluster-unconfigured' : cause;
}
