import { MINUTE, SECOND } from '../../base/duration.ts';
import { messageOf } from '../../base/errors.ts';
import { endOf } from '../assertion.ts';
import { mayRenew, OtherIdentityError, renewAssertion } from '../issuer.ts';
import { jwtClaims } from '../jwt.ts';
import { privateName } from '../private-file.ts';
import type { RenewalContext, Start } from './context.ts';
import type { AssertionFile } from './files.ts';
import { FreshFile } from './fresh-file.ts';
import { watchLogin } from './needed.ts';
import { rideOut } from './ride-out.ts';

/** An assertion with less time left than this may end before Terraform has read it. */
const NEEDED_AT_START = MINUTE;
const PIPELINE_ISSUERS = /^https:\/\/(?:token\.actions\.githubusercontent|vstoken\.dev\.azure)\.com(?:\/|$)/;
/** The run may not need the assertion at all, so its start does not wait long. */
const LONGEST_WAIT = 30 * SECOND;

/**
 * Keeps a private copy of an assertion fresh, if the job can issue others. The files are the same one, as different
 * variables lead to it. Nothing here stops a run, which without tfauth would have gone ahead.
 */
export async function renewGivenAssertion(
  files: readonly AssertionFile[],
  context: RenewalContext,
): Promise<Start | undefined> {
  const { env, cwd, reporter } = context;
  const [file] = files;
  const assertion = file?.format.read(file.text) ?? '';
  const end = endOf(assertion);
  if (!file || !end || !mayRenew(assertion, context)) return undefined;

  const { variable, format, text } = file;
  const label = `the assertion that ${variable} leads to`;
  const renew = (last: string, signal: AbortSignal) => renewAssertion(last, { env, cwd, signal });
  let fresh: string | undefined;
  // Only the job's endpoint can show whether an unfamiliar issuer is the job's own.
  if (end - Date.now() < NEEDED_AT_START || !PIPELINE_ISSUERS.test(String(jwtClaims(assertion).iss))) {
    const onWait = (error: Error) => reporter.note(`waiting to renew ${label}: ${error.message}`);
    try {
      // One that still lives gets a single try now, and the rest while Terraform runs.
      fresh = await rideOut(
        (signal) => renew(assertion, signal),
        onWait,
        end > Date.now() ? 0 : LONGEST_WAIT,
      );
    } catch (error) {
      reporter.debug(`cannot renew ${label}: ${messageOf(error)}`);
      if (error instanceof OtherIdentityError) return undefined;
    }
  }

  return (folder) => {
    const path = folder.path(privateName(variable));
    const onRenewed = () => reporter.debug(`renewed ${label}`);
    const onEnded = (problem: string) =>
      reporter.warn(`${label} has ended, and tfauth cannot renew it: ${problem}.`);
    const options = { path, original: file, format, renew, onRenewed, onEnded };
    const copy = new FreshFile(options, fresh ? format.write(text, fresh) : text, fresh !== undefined);
    copy.keepFresh();
    watchLogin(() => copy.wasReadSince(end));
    const pointAtCopy = ({ variable, valueFor }: AssertionFile) =>
      [variable, valueFor(path, (json) => folder.write(`${variable.toLowerCase()}.json`, json))] as const;
    return Object.fromEntries(files.map(pointAtCopy));
  };
}
