import { formatDuration } from '../../base/duration.ts';
import { helm, nameInUse, releaseStuck } from '../advice/cluster.ts';
import { importCommand, offerRepair, type Step } from '../advice/commands.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Cause } from '../causes.ts';
import type { Evidence, ReleaseEvidence } from '../evidence/types.ts';
import type { Fact } from '../findings.ts';
import type { Conclusion } from './conclusion.ts';

/** Explains a release that is pending, or missing from state. Returns undefined for any other. */
export function brokenRelease(
  release: ReleaseEvidence,
  evidence: Evidence,
  values: AdviceValues,
): Conclusion | undefined {
  const { name, namespace, revisions = [], isInState } = release;
  const last = revisions.at(-1);
  if (!last || last.status === 'uninstalled') return undefined;
  const facts = [latestRevision(release, evidence)];
  const importing = isInState === false ? [importStep(release, values)] : [];
  if (!/^pending-|^uninstalling$/.test(last.status))
    return isInState === false
      ? {
          cause: 'helm-name-in-use',
          headline: nameInUse.headline,
          facts,
          steps: [...offerRepair(values, 'import it'), ...importing],
        }
      : undefined;

  // A failed revision may be serving, and hold data, so a rollback to it is safer than an uninstall.
  const finished =
    revisions.findLast(({ status }) => status === 'deployed' || status === 'superseded') ??
    revisions.findLast(({ status }) => status === 'failed');
  const names = { ...values, release: name, namespace, host: evidence.host };
  const repair: Step[] =
    finished && last.status !== 'uninstalling'
      ? [
          {
            text: `If nothing is, go back to the last ${finished.status === 'failed' ? 'finished' : 'good'} revision:`,
            commands: [helm('rollback', names, String(finished.number))],
          },
          ...importing,
        ]
      : [
          {
            text: 'If nothing is, remove it and its objects, then run again:',
            commands: [helm('uninstall', names)],
          },
        ];
  const offer =
    last.status === 'uninstalling'
      ? []
      : offerRepair(values, 'mark the revision failed, once its timeout is over');
  const caution = {
    guess: true,
    text: 'An earlier run was cut short. Make sure that nothing else is deploying it.',
  };
  return {
    cause: 'helm-release-stuck',
    headline: releaseStuck.headline,
    facts,
    steps: [caution, ...offer, ...repair],
  };
}

/** Explains an error about a release whose history shows nothing to roll back or remove. */
export function healthyRelease(
  cause: Cause,
  release: ReleaseEvidence,
  evidence: Evidence,
  values: AdviceValues,
): Conclusion | undefined {
  const { revisions, isInState } = release;
  if (!revisions?.length) return undefined;
  const facts = [latestRevision(release, evidence)];
  if (cause === 'helm-release-stuck' || revisions.at(-1)?.status === 'uninstalled') {
    const steps = [{ guess: true, text: 'Something else was working on it, and has finished. Run again.' }];
    return { cause, headline: 'The Helm release is not pending now', facts, steps };
  }
  if (!isInState) return { cause, headline: nameInUse.headline, facts, steps: [importStep(release, values)] };
  const text =
    'Two resources share the name, or create_before_destroy would install it twice. Give each release a name of its own, and do not import this one.';
  return { cause, headline: 'The Helm release is in state already', facts, steps: [{ guess: true, text }] };
}

function latestRevision({ name, namespace, revisions = [] }: ReleaseEvidence, { at }: Evidence): Fact {
  const last = revisions.at(-1);
  const state = last && `${last.status}, revision ${last.number}, ${formatDuration(at - last.createdAt)} old`;
  return ['release', `${namespace}/${name}: ${state}`];
}

function importStep({ name, namespace, address }: ReleaseEvidence, values: AdviceValues): Step {
  return {
    text: `If it belongs to this configuration, import it${values.hasVariablesOnLine ? ', adding your -var options' : ''}:`,
    commands: [importCommand({ ...values, address }, `${namespace}/${name}`)],
  };
}
