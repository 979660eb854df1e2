import { workingFolder } from '../base/files/paths.ts';
import { clearLeftovers } from '../live/override/leftovers.ts';
import { findCommand, isGuarded } from '../terraform/command-line/command.ts';
import { type ChildOptions, runChild } from '../terraform/process/child.ts';

/** Runs a command as it is. It first removes any override that a killed run left, which could break it. */
export async function passThrough({
  binary,
  args,
  env,
  relay,
}: Pick<ChildOptions, 'binary' | 'args' | 'env' | 'relay'>): Promise<number> {
  await clearLeftovers(workingFolder(findCommand(args).chdir), env);
  const surviveHangUp = isGuarded(args) || relay.ignoresHangUp;
  return relay.stopped.aborted ? 1 : runChild({ binary, args, env, relay, surviveHangUp });
}
