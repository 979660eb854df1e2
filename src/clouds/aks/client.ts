import { TfauthError } from '../../base/errors.ts';
import type { CloudClient } from '../cloud.ts';

export function createAksClient(): CloudClient {
  throw new TfauthError('this build cannot log in to Azure yet');
}
