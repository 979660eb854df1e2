import type { Environment } from '../../base/environment.ts';
import type { Configuration } from './index.ts';
import { initialisedBackend } from './manifest.ts';

/** Why an override on disk could end up where there is no tfauth. `--live` overrules these. */
export function whyNotOnDisk(
  { root }: Configuration,
  env: Environment,
  writesPlan: boolean,
): string | undefined {
  const nested = (name: string) => root.blocks('terraform', name).flatMap(({ body }) => body.blocks(name));
  const backends = [
    initialisedBackend(root.folder, env),
    ...nested('backend').map(({ labels }) => labels[0]),
  ];
  if (nested('cloud').length > 0 || backends.includes('cloud') || backends.includes('remote')) {
    return 'the run may be remote; if it runs here, add --live';
  }
  const isEncrypted =
    nested('encryption').some(({ body }) => body.names.includes('plan')) ||
    /\bplan"?\s*[{:]/.test(env.TF_ENCRYPTION ?? '');
  return writesPlan && isEncrypted
    ? 'an override cannot be taken out of an encrypted plan; if tfauth will apply it, add --live'
    : undefined;
}
