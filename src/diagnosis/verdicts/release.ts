import { formatDuration } from '../../base/duration.ts';
import { shellCommand } from '../../base/shell.ts';
import { importCommand, type Step } from '../advice/advice.ts';
import { nameInUse, releaseStuck } from '../advice/cluster.ts';
import type { Clues } from '../clues.ts';
import type { Evidence, ReleaseEvidence } from '../evidence.ts';
import type { Fact } from '../findings.ts';
import type { Verdict } from './verdict.ts';

/** Undefined when nothing is known to be wrong with the release. */
export function releaseVerdict(
  release: ReleaseEvidence,
  { host, at }: Evidence,
  clues: Clues,
): Verdict | undefined {
  const { name, namespace, address, revisions = [], isInState } = release;
  const last = revisions.at(-1);
  if (!last || last.status === 'uninstalled') return undefined;
  const age = formatDuration(at - last.createdAt);
  const facts: Fact[] = [
    ['release', `${namespace}/${name}: ${last.status}, revision ${last.number}, ${age} old`],
  ];
  // With the host named, a kubeconfig that points at another cluster fails instead of changing that one.
  const helm = (verb: string, ...rest: string[]) =>
    shellCommand([
      'helm',
      verb,
      name,
      ...rest,
      `--namespace=${namespace}`,
      ...(host ? [`--kube-apiserver=${host}`] : []),
    ]);
  const adopt: Step = {
    text: `If it belongs to this configuration, import it${clues.hasVariablesOnLine ? ', adding your -var options' : ''}:`,
    commands: [importCommand({ ...clues, address }, `${namespace}/${name}`)],
  };
  if (!/^pending-|^uninstalling$/.test(last.status))
    return isInState === false
      ? { cause: 'helm-name-in-use', headline: nameInUse.headline, facts, steps: [adopt] }
      : undefined;

  const good = revisions.findLast(({ status }) => status === 'deployed' || status === 'superseded');
  const repair: Step[] =
    good && last.status !== 'uninstalling'
      ? [
          {
            text: 'If nothing is, go back to the last good revision:',
            commands: [helm('rollback', String(good.number))],
          },
          ...(isInState === false ? [adopt] : []),
        ]
      : [
          {
            text: 'If nothing is, remove it and its objects, then run again:',
            commands: [helm('uninstall')],
          },
        ];
  const caution = {
    guess: true,
    text: 'An earlier run was cut short. Make sure that nothing else is deploying it.',
  };
  return { cause: 'helm-release-stuck', headline: releaseStuck.headline, facts, steps: [caution, ...repair] };
}
