/** These search only the text, so that a configuration with nothing to find need not load the parser. */
import type { Environment } from '../../base/environment.ts';
import { ALL_CLOUDS, cloudOf } from '../../clouds/registry.ts';
import type { Sources } from '../../terraform/config/index.ts';
import { KUBERNETES_TYPES } from '../providers/dialects.ts';

/** The commands with which an `external` data source fetches a cloud's token. */
export const TOKEN_COMMANDS = ['get-token', 'get-access-token', 'print-access-token'];

const EXTERNAL = /(?:\bdata[ \t]+"?|")external"?(?:[ \t]+["\w]|\s*:)/;

/** Whether Terraform may start a program of the user's, in a provisioner or an `external` data source. */
export function mayRunPrograms(sources: Sources): boolean {
  return mentions(sources, /local-exec/) || (mentions(sources, /external/) && mentions(sources, EXTERNAL));
}

/** Whether anything may start an exec plugin. A provider needs no block for that, only a kubeconfig. */
export function mayRunExecPlugins(sources: Sources): boolean {
  const types = KUBERNETES_TYPES.join('|');
  // The lock file also knows a provider whose resources are only in the state.
  const isLocked = new RegExp(`/(?:${types})"`).test(sources.lockFile);
  return isLocked || mayRunPrograms(sources) || mentions(sources, new RegExp(`"(?:${types})_\\w+"`));
}

export function mayHaveTokenUses(sources: Sources, env: Environment): boolean {
  const types = ALL_CLOUDS.flatMap(({ tokenSources }) => tokenSources);
  const isRead = ({ type, tokenAttribute }: (typeof types)[number]) =>
    mentions(sources, new RegExp(type)) && mentions(sources, new RegExp(`\\.${tokenAttribute}\\b`));
  return (
    types.some(isRead) ||
    tokenVariables(env).length > 0 ||
    (mayRunPrograms(sources) && mentions(sources, new RegExp(TOKEN_COMMANDS.join('|'))))
  );
}

/** The root variables to which the environment gives a cloud's token. */
export function tokenVariables(env: Environment): string[] {
  return Object.keys(env)
    .filter((name) => name.startsWith('TF_VAR_') && cloudOf(env[name]))
    .map((name) => name.slice('TF_VAR_'.length));
}

export function mentions({ modules }: Sources, pattern: RegExp): boolean {
  return modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
}
