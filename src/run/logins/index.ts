import { firstSet } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { ASSERTION_VARIABLES, ROLE_VARIABLE } from '../../clouds/pipeline.ts';
import { mayHaveTokenUses, mayRunPrograms } from '../../live/uses/gate.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { type Configuration, parseConfiguration, type Sources } from '../../terraform/config/index.ts';
import type { SavedPlan } from '../../terraform/plan/saved-plan.ts';
import type { Run } from '../context.ts';

interface Loaded {
  readonly sources: Sources | undefined;
  readonly configuration: Configuration | undefined;
  readonly plan: SavedPlan | undefined;
}

const MAY_HOLD_ASSERTION = /assume_role_with_web_identity|oidc_token|external_credentials/;

const attended = new WeakSet<Run['broker']>();

/** At the start of a run, exchanges assertions that will not last, and sees to it that an ending login is announced. */
export async function attendToLogins(
  run: Run,
  invocation: Invocation,
  { sources, configuration, plan }: Loaded,
): Promise<void> {
  if (attended.has(run.broker)) return;
  attended.add(run.broker);
  const { env } = run;
  if (sources && firstSet(env, 'AWS_CREDENTIAL_EXPIRATION', 'ARM_OIDC_TOKEN', ROLE_VARIABLE))
    (await import('./notices.ts')).scheduleNotices(run, sources);

  if (!sources || run.settings.live === false) return;
  const mayHaveAssertion = () =>
    firstSet(env, 'CI', 'TF_BUILD', ...ASSERTION_VARIABLES) ||
    sources.modules.some(({ files }) => files.some(({ text }) => MAY_HOLD_ASSERTION.test(text)));
  // With no Kubernetes provider, a provisioner's kubectl may still need a token.
  const mayMint = configuration || (mayRunPrograms(sources) && mayHaveTokenUses(sources, env));
  if (!mayMint || !mayHaveAssertion()) return;
  try {
    const { logInEarly } = await import('./early.ts');
    const parsed = configuration ?? (await parseConfiguration(sources, 'terraform'));
    await logInEarly(run, { invocation, configuration: parsed, plan });
  } catch (error) {
    // The run may well do without it.
    run.reporter.debug(`could not log in early: ${messageOf(error)}`);
  }
}
