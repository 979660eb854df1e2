import { TfauthError } from '../../base/errors.ts';
import type { CloudClient } from '../cloud.ts';

export function createGkeClient(): CloudClient {
  throw new TfauthError('this build cannot log in to Google Cloud yet');
}
