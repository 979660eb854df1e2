import { redact } from '../../base/redact.ts';
import { createReporter } from '../../base/reporter.ts';
import { DEFAULT_SETTINGS, optionsFromEnvironment } from '../../base/settings/index.ts';
import type { PluginReply, PluginRequest } from '../protocol.ts';
import { Broker } from './broker.ts';

/** When no broker listens, as after `kill -9`, the plugin runs one of its own for this one request. */
export async function answerStandalone(request: PluginRequest): Promise<PluginReply> {
  const { tokenLifetime } = optionsFromEnvironment({
    TFAUTH_TOKEN_LIFETIME: request.env.TFAUTH_TOKEN_LIFETIME,
  });
  const broker = new Broker({
    settings: { ...DEFAULT_SETTINGS, tokenLifetime },
    reporter: createReporter('normal', process.stderr, request.env),
  });
  const reply = await broker.answer(request);
  return 'error' in reply ? { ...reply, error: redact(reply.error) } : reply;
}
