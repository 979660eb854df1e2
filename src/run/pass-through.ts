import { resolve } from 'node:path';
import { clearLeftovers } from '../live/leases.ts';
import { type ChildOptions, runChild } from '../terraform/child.ts';
import { findCommand } from '../terraform/command.ts';

/** Runs a command as it is. An override left by a killed run could break it, so that goes first. */
export async function passThrough({
  binary,
  args,
  env,
  relay,
}: Pick<ChildOptions, 'binary' | 'args' | 'env' | 'relay'>): Promise<number> {
  await clearLeftovers(resolve(findCommand(args).chdir ?? '.'), env);
  return relay.stopped.aborted ? 1 : runChild({ binary, args, env, relay });
}
