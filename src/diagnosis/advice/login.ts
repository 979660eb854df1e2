import { remedyFor } from '../../clouds/remedies.ts';
import { loginKindIn } from '../ended-logins.ts';
import type { Advice } from './commands.ts';

export const loginExpired: Advice = {
  headline: 'The cloud login has ended',
  steps: ({ text, env, remedy = remedyFor(loginKindIn(text), { env }) }) => [
    { text: 'Nothing that it signs is accepted any more, and nothing needs fixing in the cluster.' },
    ...remedy,
  ],
};

export const tokenOfEndedLogin: Advice = {
  headline: 'The cluster refused a token after the login ended',
  steps: () => [{ text: 'A cluster token ends with the login behind it. Mend that first, and run again.' }],
};

/** Google says this of any token that it does not take. A run asks Google why, and a log cannot. */
export const GOOGLE_REFUSED_TOKEN = /Request had invalid authentication credentials/;

export const googleTokenRefused: Advice = {
  headline: 'Google refused the access token',
  steps: () => [
    {
      guess: true,
      text: 'The login has ended, as one by access_token or GOOGLE_OAUTH_ACCESS_TOKEN does within an hour.',
    },
    ...remedyFor('google-token'),
  ],
};
