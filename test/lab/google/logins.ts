import { randomBytes } from 'node:crypto';
import { type Account, DEFAULT_SCOPES, type Directory, OAUTH_CLIENT, PROJECT } from './directory.ts';
import { AUDIENCE, federatedName, JWT_TYPE } from './federation.ts';
import { newRsaKeys } from './jwt.ts';

export const impersonationUrl = (email: string) =>
  `https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/${email}:generateAccessToken`;

/** Makes accounts, with credentials files as Google would hand them out. */
export function createLogins(directory: Directory) {
  function refreshable(account: Account) {
    const refresh_token = `1//${randomBytes(16).toString('base64url')}`;
    directory.refreshTokens.set(refresh_token, account);
    return { ...OAUTH_CLIENT, refresh_token };
  }

  return {
    /** `tokenCreators` may impersonate it. `token()` is what `gcloud auth print-access-token` would print. */
    serviceAccount(name: string, tokenCreators: readonly string[] = []) {
      const email = `${name}@${PROJECT}.iam.gserviceaccount.com`;
      const account = directory.add('service', email, tokenCreators);
      const { publicKey, privateKey } = newRsaKeys();
      account.publicKey = publicKey;
      const key = {
        type: 'service_account',
        project_id: PROJECT,
        private_key_id: randomBytes(20).toString('hex'),
        private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
        client_email: email,
        client_id: account.id,
        token_uri: 'https://oauth2.googleapis.com/token',
      };
      const token = (scopes = DEFAULT_SCOPES) => directory.issue(account, scopes).token;
      return { email, id: account.id, key, json: JSON.stringify(key), token };
    },

    user(email: string) {
      const account = directory.add('user', email);
      const token = (scopes = DEFAULT_SCOPES) => directory.issue(account, scopes).token;
      return { email, token, file: { type: 'authorized_user', ...refreshable(account) } };
    },

    workforceUser: (subject: string) => ({
      type: 'external_account_authorized_user',
      token_url: 'https://sts.googleapis.com/v1/oauthtoken',
      ...refreshable(directory.add('federated', federatedName(subject))),
    }),

    externalAccount: (credential_source: object, more: object = {}) => ({
      type: 'external_account',
      audience: AUDIENCE,
      subject_token_type: JWT_TYPE,
      token_url: 'https://sts.googleapis.com/v1/token',
      credential_source,
      ...more,
    }),
  };
}
