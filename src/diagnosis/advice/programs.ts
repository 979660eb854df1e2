import type { AdviceValues } from '../advice-values.ts';
import type { Cause } from '../causes.ts';
import { forbidden } from './access.ts';
import type { Advice, Step } from './commands.ts';
import { execPlugin } from './identity.ts';

export const NEVER_REPEATED: Step = {
  text: 'tfauth never repeats a command after a provisioner or an external program has failed in it.',
};

export const WHICH_CALL: Step = {
  guess: true,
  text: 'This call was the one that failed. Other calls of the run are refused too, and tfauth cannot tell which program made which.',
};

/** Advice on what the kubectl or helm of a provisioner, or of an `external` data source, printed. */
const BY_CAUSE: Partial<Record<Cause, Advice>> = {
  'kubernetes-unauthorized': {
    headline: "The cluster refused a program's token",
    steps: ({ wasGuarded }) => [
      {
        guess: true,
        text: 'The token had expired, or the cluster does not know its identity. To see whose it is, and whether it works now, run this with the same kubeconfig or token:',
        commands: ['kubectl auth whoami'],
      },
      {
        text: wasGuarded
          ? "tfauth renews a cloud's token for a kubectl or helm that is found on the PATH, and not for one that is called by its own path."
          : "Run the command through tfauth, which renews a cloud's token for kubectl and helm.",
      },
    ],
  },
  'kubernetes-forbidden': { ...forbidden, headline: "A program's identity is known, but lacks a right" },
  'kubernetes-anonymous': {
    headline: 'A program sent the cluster no credential',
    steps: () => [
      { guess: true, text: 'Its token is empty, or its kubeconfig has no user for this context.' },
    ],
  },
  'cluster-unconfigured': {
    headline: 'A program had no cluster to talk to',
    steps: () => [
      {
        text: 'kubectl and helm do not use the provider block. Give them a kubeconfig, in KUBECONFIG or with --kubeconfig.',
      },
    ],
  },
  'exec-plugin': { ...execPlugin, headline: "A program's credential plugin did not give a token" },
};

export function programAdvice({ quotedCause }: AdviceValues): Advice | undefined {
  const advice = quotedCause && BY_CAUSE[quotedCause];
  return advice && { ...advice, steps: (values) => [...advice.steps(values), NEVER_REPEATED] };
}
