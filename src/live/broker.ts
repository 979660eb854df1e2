import { join } from 'node:path';
import * as z from 'zod/mini';
import { entryPoint, packageRoot } from '../base/assets.ts';
import { openChannel } from '../base/channel-server.ts';
import type { Environment } from '../base/environment.ts';
import { lazily } from '../base/lazily.ts';
import { withPathPrefix } from '../terraform/binary.ts';
import type { Keeper } from './keeper.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE } from './protocol.ts';

export interface Broker {
  /** Adds what a plugin needs to find this very tfauth, whether or not it is on the PATH. */
  environment(env: Environment): Environment;
  close(): void;
}

const requestSchema = lazily(() =>
  z.object({
    spec: z.optional(z.string()),
    env: z.record(z.string(), z.string()),
    cwd: z.string(),
    fragile: z.boolean(),
  }),
);

export async function startBroker(keeper: Keeper): Promise<Broker> {
  const channel = await openChannel((request) => keeper.answer(requestSchema().parse(request)));
  return {
    close: channel.close,
    environment: (env) => ({
      ...withPathPrefix(env, join(packageRoot, 'bin', 'plugin')),
      [BROKER_VARIABLE]: channel.path,
      [BROKER_KEY_VARIABLE]: channel.key,
      TFAUTH_NODE: process.execPath,
      TFAUTH_ENTRY: entryPoint,
    }),
  };
}
