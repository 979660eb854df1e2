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
