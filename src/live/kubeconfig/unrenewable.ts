import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import { cloudOf } from '../../clouds/registry.ts';
import type { Protection } from '../protection/decide.ts';
import { contextOf } from '../protection/precedence.ts';
import { type KubeconfigContext, unrenewed } from './context.ts';
import { holdsCloudToken } from './gate.ts';
import { ambientOf, fixedPathsOf, hasNoCredential, readerOf } from './readers.ts';

/**
 * Names a block whose kubeconfig has a cloud's token but does not parse, or takes the token from a `tokenFile`. The
 * provider rereads that file for whatever program renews it, which a plugin would put an end to.
 */
export async function nameUnrenewable(before: Protection, context: KubeconfigContext): Promise<Protection> {
  const { folder, env } = context;
  const reader = before.kind === 'unneeded' ? readerOf(before, context) : undefined;
  if (!reader || reader.connection.get('token') || hasNoCredential(reader) === 'false') return before;
  const written = reader.paths.length > 0 ? fixedPathsOf(reader, context) : ambientOf(reader, context)?.paths;
  const paths = (written ?? []).map((path) => resolveUserPath(path, folder, env));
  if (!paths.some((path) => holdsCloudToken(path) || readOptional(path).includes('tokenFile'))) return before;

  const { entryArguments, readKubeconfig } = await import('../../kubernetes/kubeconfig.ts');
  const kubeconfig = readKubeconfig(paths);
  if (kubeconfig.invalidFile) return unrenewed(before.block, `${kubeconfig.invalidFile} does not parse`);
  const user = kubeconfig.users.get(
    kubeconfig.context(contextOf(reader.connection.get, env))?.userName ?? '',
  );
  return user?.fields.tokenFile && cloudOf(entryArguments(undefined, user)?.token)
    ? unrenewed(before.block, 'comes from a tokenFile, which only the program that writes it can renew')
    : before;
}
