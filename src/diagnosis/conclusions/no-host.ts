import { doctor, type Step } from '../advice/commands.ts';
import { missingKubeconfig, SET_CONFIG_PATH, SKIP_REFRESH } from '../advice/host.ts';
import { applyOnly, replacementSteps } from '../advice/replacement.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Evidence } from '../evidence/types.ts';
import { knownFacts } from '../findings.ts';
import type { Conclusion } from './conclusion.ts';

const cause = 'cluster-unconfigured';

/** Explains a provider that was never told where its cluster is. */
export function neverConfigured({ lack, implicit }: Evidence, values: AdviceValues): Conclusion | undefined {
  switch (lack?.kind) {
    case undefined:
      return undefined;
    case 'block': {
      const text = `The block for ${implicit?.namesake} does not reach it: Terraform matches providers by source, not by name. Require the same source in every module, or add a block for this one.`;
      const add = { ...SET_CONFIG_PATH, text: `Add a provider block with no alias. ${SET_CONFIG_PATH.text}` };
      return {
        cause,
        headline: 'No provider block reaches the resource',
        facts: [],
        steps: [implicit?.namesake ? { text } : add],
      };
    }
    case 'settings':
      return {
        cause,
        headline: 'The provider block names no cluster',
        facts: [
          [
            'block',
            lack.hasContext
              ? 'has config_context, but no config_path to find it in'
              : 'has no host and no config_path',
          ],
        ],
        steps: [SET_CONFIG_PATH],
      };
    case 'host':
      return {
        cause,
        headline: "The provider's host is empty",
        facts: [],
        steps: [
          { text: 'No resource supplies it. Set the variable that it comes from, or use config_path.' },
        ],
      };
    case 'file': {
      const steps = missingKubeconfig.steps({ ...values, kubeconfig: lack.paths.join(' or ') });
      return { cause, headline: missingKubeconfig.headline, facts: [], steps };
    }
    case 'context':
      return {
        cause,
        headline: "The provider's kubeconfig selects no cluster",
        facts: lack.paths.map((path) => ['kubeconfig', path]),
        steps: [{ text: 'Set config_context to one of its contexts, or give it a current one.' }],
      };
  }
}

export function upcoming(change: NonNullable<Evidence['upcoming']>, values: AdviceValues): Conclusion {
  const { address, action, reason } = change;
  const facts = knownFacts([
    ['host', `comes from ${address}, which is to be ${action}`],
    ['reason', reason],
  ]);
  if (action === 'replaced' && values.isDestroy)
    return {
      cause,
      headline: 'A pending replacement hides the host from the destroy',
      facts,
      steps: [SKIP_REFRESH],
    };
  if (action === 'replaced')
    return {
      cause,
      headline: 'The cluster is being replaced',
      facts,
      steps: replacementSteps(change, values),
    };
  if (values.isDestroy)
    return {
      cause,
      headline: 'Terraform finds no cluster to destroy the objects in',
      facts,
      steps: [seeDoctor(values)],
    };
  const text = 'The provider has no host until that is done. To go on, apply it first:';
  return {
    cause,
    headline: 'The cluster does not exist yet',
    facts,
    steps: [{ text, commands: [applyOnly(address, values)] }],
  };
}

function seeDoctor(values: AdviceValues): Step {
  return {
    text: 'Do not create it for the sake of a destroy. Its cloud has not confirmed that it is gone; once this does, it offers to forget the objects:',
    commands: [doctor(values, '--fix')],
  };
}

/** For a host whose read is put off, or a cluster that is known to exist and that no plan was seen to replace. */
export function notKnownYet({ deferred }: Evidence, values: AdviceValues): Conclusion {
  const commands = [applyOnly(deferred?.address ?? 'ADDRESS', values)];
  const step = deferred
    ? { text: 'Apply those changes first, and then run the command again:', commands }
    : {
        guess: true,
        text: 'The host comes from something that this run changes. Apply that first:',
        commands,
      };
  return {
    cause,
    headline: deferred
      ? 'The read of the host is put off until apply'
      : 'The cluster exists, but its host was not known',
    facts: knownFacts([
      ['host', deferred && `comes from ${deferred.address}`],
      ...(deferred?.awaited ?? []).map((address) => ['waits for', address] as const),
    ]),
    steps: [values.isDestroy ? { ...SKIP_REFRESH, guess: !deferred } : step],
  };
}
