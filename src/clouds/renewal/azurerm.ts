import type { Environment } from '../../base/environment.ts';
import { parseGoBoolean } from '../../base/text.ts';

const USES_FILE = /use_aks_workload_identity"?\s*[=:](?!\s*(?:null|false))/i;
const HAS_ASSERTION = /oidc_token(?:_file_path)?"?\s*[=:](?!\s*null)/i;

/**
 * Under `use_aks_workload_identity`, the azurerm provider and backend fail if the assertion in
 * AZURE_FEDERATED_TOKEN_FILE differs from one that they are also given. `texts` are the files that may configure them.
 */
export function mayCompareAssertions(env: Environment, texts: readonly string[]): boolean {
  const isWritten = (pattern: RegExp) => texts.some((text) => pattern.test(text));
  return (
    (parseGoBoolean(env.ARM_USE_AKS_WORKLOAD_IDENTITY ?? '') || isWritten(USES_FILE)) &&
    (Boolean(env.ARM_OIDC_TOKEN || env.ARM_OIDC_TOKEN_FILE_PATH) || isWritten(HAS_ASSERTION))
  );
}
