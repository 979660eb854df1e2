import { once } from 'node:events';
import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { Broker } from '../../live/broker/server.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import type { Run } from '../context.ts';
import { raiseShield, type Shield, unprotected } from './install-overrides.ts';
import { LIVE_IS_OFF } from './protections.ts';
import { readSubject, type Subject } from './read-configuration.ts';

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
  const handedOut = await handOut(run, subject);
  let env = { ...run.env, ...handedOut };
  let off = withoutOverride ?? (run.settings.live === false ? LIVE_IS_OFF : undefined);
  let broker: Broker | undefined;
  // Also with no override of this run's: a plan, a kubeconfig or another run in this folder may call the plugin.
  if (subject.configuration || subject.plan) {
    try {
      broker = await (await import('../../live/broker/server.ts')).startBroker(run.keeper);
      env = broker.environment(env);
    } catch (error) {
      const why = `cannot set up the plugin (${codeOf(error) ?? messageOf(error)})`;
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

/** A cloud that does not answer must not hold up Ctrl-C. */
export async function handOut(run: Run, subject: Subject): Promise<Environment> {
  if (run.settings.clusters.length === 0) return {};
  const { handOutTokens } = await import('./token-env.ts');
  if (run.stopped.aborted) return {};
  return Promise.race([handOutTokens(run, subject), once(run.stopped, 'abort').then(() => ({}))]);
}
