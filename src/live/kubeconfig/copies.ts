import {
  type FSWatcher,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { delimiter, dirname } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { orUndefined } from '../../base/errors.ts';
import { writeAtomically } from '../../base/files/index.ts';
import type { KubeconfigCopy } from '../protection/decide.ts';
import { PLUGIN_SUBCOMMAND, START_UP_VARIABLES, TOKEN_VARIABLE } from '../protocol.ts';
import { copyOf } from './copy.ts';
import { markerOf } from './fixed-paths.ts';

/** For a folder that does not exist yet, and a file system that reports no changes. */
const POLL_INTERVAL = 250;

/**
 * Writes the private copies, and keeps each in step with its original until `stop`: the run may rewrite a
 * kubeconfig, and a provider must then log in as it would have without tfauth.
 */
export function keepCopies(copies: readonly KubeconfigCopy[]): { env: Environment; stop(): void } {
  const files = copies.flatMap((copy) =>
    copy.files.map((file) => ({ ...file, update: updater(file, copy) })),
  );
  for (const { update } of files) update();
  const updateAll = () => {
    for (const { update } of files) orUndefined(update);
  };
  const folders = files.flatMap(({ original }) => [
    original,
    orUndefined(() => realpathSync(original)) ?? original,
  ]);
  const watchers = [...new Set(folders.map((path) => dirname(path)))].flatMap(
    (folder): FSWatcher | [] =>
      orUndefined(() => watch(folder, { persistent: false }, updateAll).on('error', () => {})) ?? [],
  );
  const timer = setInterval(updateAll, POLL_INTERVAL).unref();
  const variables = copies.flatMap(({ variable, paths }) =>
    variable ? [[variable, paths.join(delimiter)]] : [],
  );
  return {
    env: Object.fromEntries(variables),
    stop() {
      clearInterval(timer);
      for (const watcher of watchers) watcher.close();
    },
  };
}

function updater(
  { original, copy }: KubeconfigCopy['files'][number],
  { specFor, folder, isPartial }: KubeconfigCopy,
): () => void {
  // client-go tells the plugin its cluster. The spec names one for releases before 0.20, which do not.
  const pluginFor: Parameters<typeof copyOf>[2] = (token, { host }) => ({
    args: [
      PLUGIN_SUBCOMMAND,
      Buffer.from(JSON.stringify({ ...specFor(token), host, caOmitted: true })).toString('base64'),
    ],
    env: { [TOKEN_VARIABLE]: token, ...Object.fromEntries(START_UP_VARIABLES.map((name) => [name, ''])) },
  });
  let last: string | undefined;
  return () => {
    const content = orUndefined(() => readFileSync(original));
    const marker = markerOf(copy, content);
    if (marker === last) return;
    const made = content && copyOf(content.toString(), folder ?? dirname(original), pluginFor);
    const text = isPartial
      ? JSON.stringify({ apiVersion: 'v1', kind: 'Config', users: made?.replaced ?? [] })
      : made?.text;
    if (text) writeAtomically(copy, text, 0o600);
    else {
      // While there is nothing to copy, the provider finds what it would find at the user's path.
      rmSync(copy, { force: true });
      orUndefined(() => symlinkSync(original, copy));
    }
    if (last) rmSync(last, { force: true });
    if (text || !content) writeFileSync(marker, '');
    last = marker;
  };
}
