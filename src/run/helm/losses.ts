// A release that the helm provider dropped or would drop, and the errors that tell the user of it.
import { groupBy } from '../../base/groups.ts';
import { clusterUrl } from '../../base/http/url.ts';
import type { Reporter } from '../../base/reporter.ts';
import { terraform } from '../../diagnosis/advice/commands.ts';
import type { AdviceValues } from '../../diagnosis/advice-values.ts';
import type { GuardError } from '../guard-error.ts';
import type { Fault } from './cluster/answers.ts';
import type { Release } from './releases.ts';

/** A release that helm took, or would take, to be gone. */
export interface Loss {
  readonly release: Release;
  /** Where tfauth asked. */
  readonly host: string | undefined;
  readonly isRunning: boolean;
  /** Undefined when nothing shows why the cluster did not answer helm. */
  readonly fault: Fault | undefined;
  /** Set when tfauth could not ask, so that the release may really be gone. */
  readonly whyUnasked?: string;
}

const UNEXPLAINED: Fault = {
  text: 'the cluster answers now, so the connection or the exec plugin failed only when helm asked, and helm hides the error',
  summary: 'helm could not read a release',
};
const SHOWN = 10;

function causeOf({ fault, whyUnasked }: Loss): Fault {
  if (fault || whyUnasked === undefined) return fault ?? UNEXPLAINED;
  const text = `helm says the same after any error, and tfauth cannot ask the cluster to confirm it: ${whyUnasked}`;
  return { ...UNEXPLAINED, text };
}

export function named(losses: readonly Pick<Loss, 'release'>[]): string {
  return listed(
    losses.map(({ release: { address, namespace, name } }) => `${address} (${namespace}/${name})`),
  );
}

export function listed(items: readonly string[]): string {
  const more = items.length > SHOWN ? ` and ${items.length - SHOWN} more` : '';
  return items.slice(0, SHOWN).join(', ') + more;
}

/** One line for each reason. */
export function warnOfUnverified(reporter: Reporter, unverified: ReadonlyMap<Release, string>): void {
  for (const why of new Set(unverified.values())) {
    const releases = [...unverified].flatMap(([release, reason]) => (reason === why ? { release } : []));
    reporter.warn(`cannot ask the cluster whether ${named(releases)} is really gone: ${why}`);
  }
}

export function warnOfUnreadState(reporter: Reporter): void {
  reporter.warn('cannot read the state, to see that no Helm release has been dropped from it');
}

/** For releases that the output shows to be dropped, when the state does not say which they are in the cluster. */
export function unreadStateErrors(addresses: readonly string[], done: string): GuardError[] {
  const explanation = 'tfauth cannot read the state, and so cannot ask the cluster to confirm it';
  const message = [
    `helm takes ${listed(addresses)} to be gone, as it does after any error.`,
    `Cause: ${explanation}.`,
    done,
    'See that `terraform state pull` works here, and run the command again.',
  ].join('\n');
  return addresses.map((address) => ({
    message,
    diagnostic: { severity: 'error', summary: UNEXPLAINED.summary, detail: '', address },
    explanation,
  }));
}

/** One error for each release, all with one message: what happened, each cause, what tfauth did, and what to do. */
export function lossErrors(
  losses: readonly Loss[],
  { headline, done }: { headline: string; done: readonly string[] },
  adviceValues: Partial<AdviceValues>,
): GuardError[] {
  const causes = new Set(losses.map((loss) => `Cause: ${causeOf(loss).text}.`));
  const running = losses.filter(({ isRunning }) => isRunning).map(({ release }) => release.address);
  const message = [
    headline,
    ...causes,
    ...(running.length > 0 ? [`Still in the cluster: ${listed(running)}.`] : []),
    ...done,
    'Fix the cause, and run the command again.',
    ...howToForget(losses, adviceValues),
  ].join('\n');
  return losses.map((loss) => {
    const { summary, text, needsDiagnosis } = causeOf(loss);
    const diagnostic = { severity: 'error', summary, detail: '', address: loss.release.address } as const;
    return { message, diagnostic, explanation: needsDiagnosis ? undefined : text };
  });
}

/** One command for each cluster and cause, as to know that one cluster is gone says nothing of another. */
function howToForget(losses: readonly Loss[], adviceValues: Partial<AdviceValues>): string[] {
  const state = adviceValues.stateFile ? [`-state=${adviceValues.stateFile}`] : [];
  const unconfirmed = losses.filter(({ isRunning }) => !isRunning);
  const groups = groupBy(unconfirmed, (loss) => `${loss.host} ${causeOf(loss).text}`);
  return [...groups.values()].flatMap((group) => {
    // The address in the state: a `moved` block takes effect only when the state is written.
    const addresses = new Set(group.map(({ release }) => release.object.address));
    const command = terraform({ ...adviceValues, text: '' }, 'state', 'rm', ...state, ...addresses);
    return [...whenToForget(group[0]), `  ${command}`];
  });
}

function whenToForget({ host, fault, whyUnasked }: Loss): string[] {
  const origin = clusterUrl(host ?? '')?.origin;
  const cluster = origin ? `the cluster at ${origin}` : 'the cluster';
  if (whyUnasked) return ['Only if you know that the release or its cluster is gone, forget it:'];
  if (!fault?.hasAnswered) return [`Only if you know that ${cluster} is gone, forget what was in it:`];
  return [
    `As ${cluster} has just answered, it is very likely still there. \`state rm\` does not cure this, and leaves a release running with nothing to manage it.`,
    'Only if you know that the cluster is gone, and that a proxy or another cluster answered, forget what was in it:',
  ];
}
