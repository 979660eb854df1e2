import type { Configuration } from '../../terraform/config/index.ts';
import type { Protection } from './decide.ts';

/** Programs that the configuration runs inherit the variable, and may use it. */
const OTHER_READERS = /KUBE_TOKEN|local-exec|"external"/;
const MANIFESTS = /kubernetes_(manifest|resources?)"/;

/** Whether anything in the run might read KUBE_TOKEN, so that it must stay in Terraform's environment. */
export function needsKubeToken(protections: readonly Protection[], { modules }: Configuration): boolean {
  const mentions = (pattern: RegExp) =>
    modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
  const mayRead = (protection: Protection) => {
    const { dialect } = protection.block;
    if (dialect?.readsVariables === false) return false;
    // Any other token may turn out to be null.
    const alwaysHasToken = protection.kind === 'live' && protection.hasCloudToken === 'true';
    return !alwaysHasToken || (dialect?.variablesWin && mentions(MANIFESTS));
  };
  const isImplied = (type: string) =>
    !protections.some(
      ({ block }) => block.type === type && !block.provider.alias && block.module.key === '',
    ) && mentions(new RegExp(`"${type}_\\w+"\\s*["{:]`));
  return (
    mentions(OTHER_READERS) || protections.some(mayRead) || ['kubernetes', 'helm', 'kubectl'].some(isImplied)
  );
}
