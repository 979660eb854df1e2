import type { Environment } from '../base/environment.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import type { Broker } from '../live/broker.ts';
import type { Invocation } from '../terraform/arguments.ts';
import type { Run } from './context.ts';
import { raiseShield, type Shield, unprotected } from './shield.ts';
import { readSubject, type Subject } from './subject.ts';

/** All that is set up for one Terraform command. */
export interface Stage {
  readonly invocation: Invocation;
  readonly subject: Subject;
  readonly shield: Shield;
  readonly env: Environment;
  /** Safe to call twice. */
  close(): Promise<void>;
}

/** Reads the configuration, hands out tokens, starts the broker and puts the overrides in place. */
export async function setStage(run: Run, invocation: Invocation, withoutOverride?: string): Promise<Stage> {
  const subject = await readSubject(run, invocation);
  const handedOut =
    run.settings.clusters.length > 0 ? await (await import('./handout.ts')).handOutTokens(run, subject) : {};
  let env = { ...run.env, ...handedOut };
  let off = withoutOverride ?? (run.settings.live === false ? 'live credentials are off' : undefined);
  let broker: Broker | undefined;
  // Also with no override of this run's: a plan, a kubeconfig or another run in this folder may call the plugin.
  if (subject.configuration || subject.plan) {
    try {
      broker = await (await import('../live/broker.ts')).startBroker(run.keeper);
      env = broker.environment(env);
    } catch (error) {
      const why = `cannot open a private socket (${codeOf(error) ?? messageOf(error)})`;
      if (!off) unprotected(run, why);
      off ??= why;
    }
  }
  try {
    const shield = await raiseShield(run, invocation, subject, env, off);
    let closing: Promise<void> | undefined;
    const close = () => (closing ??= shield.lower().finally(() => broker?.close()));
    return { invocation, subject, shield, env: { ...env, ...shield.env }, close };
  } catch (error) {
    broker?.close();
    throw error;
  }
}
