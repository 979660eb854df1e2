import type { Socket } from 'node:net';
import { basename } from 'node:path';
import { type Call, EMPTY } from './grpc.ts';
import { type Launch, type ProviderProcess, startProvider, withSchemas } from './process.ts';

/** These differ between the commands of one test, and no login depends on them. */
const IRRELEVANT = /^(TF_|TFAUTH_|PLUGIN_|_$|SHLVL$|OLDPWD$)/;

interface Kept {
  readonly process: ProviderProcess;
  /** The program, its folder and its environment. */
  readonly setting: string;
  configuration?: Buffer;
  isTaken?: boolean;
}

/**
 * Keeps a project's cloud providers running, because one start of the aws provider takes about a second of
 * processor time.
 *
 * A provider is used again only in the same folder, with the same environment and the same provider block.
 * Terraform configures it anew each time, so it also logs in anew.
 */
export function keepProviders(sockets: string) {
  const kept = new Set<Kept>();

  function find(launch: Launch, suits: (provider: Kept) => boolean): Kept {
    const env = Object.entries(launch.env).filter(([name]) => !IRRELEVANT.test(name));
    const setting = JSON.stringify([launch.program, launch.cwd, env.sort()]);
    const found = [...kept].find((provider) => provider.setting === setting && suits(provider));
    const provider = found ?? { process: startProvider(launch, sockets), setting };
    kept.add(provider);
    return provider;
  }

  /** Answers the calls that Terraform makes to one provider that it has started. */
  function answerFor(launch: Launch, script: Socket): Call {
    let own: Kept | undefined;
    let wasStopped = false;
    // A provider that Terraform interrupted or killed may still be at work.
    script.on('close', () => {
      if (own && kept.delete(own)) void own.process.stop();
    });

    return withSchemas(launch.program, async (path, request) => {
      const method = basename(path);
      if (method === 'Shutdown') {
        if (own && !wasStopped) {
          own.isTaken = false;
          own = undefined;
        }
        return EMPTY;
      }
      if (method === 'Stop') {
        wasStopped = true;
        if (!own) return EMPTY;
      }
      if (method === 'Configure') {
        own ??= find(launch, (each) => !each.isTaken && (each.configuration?.equals(request) ?? true));
        Object.assign(own, { isTaken: true, configuration: request });
      }
      // Until it is configured a provider only validates, which any of them can do.
      return (own ?? find(launch, () => true)).process.call(path, request);
    });
  }

  return { answerFor, stop: () => Promise.all([...kept].map(({ process }) => process.stop())) };
}
