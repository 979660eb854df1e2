import type { Cause } from '../causes.ts';
import * as cluster from './cluster.ts';
import type { Advice } from './commands.ts';
import * as identity from './identity.ts';
import * as state from './state.ts';

/** In the order shown: what can lose data comes first, and a cause before its usual consequences. */
export const ADVICE: Readonly<Record<Cause, Advice>> = {
  'state-not-saved': state.notSaved,
  'cloud-credentials-expired': identity.loginExpired,
  'state-locked': state.locked,
  'plan-stale': state.planStale,
  'cluster-unconfigured': cluster.unconfigured,
  'cluster-unreachable': cluster.unreachable,
  'exec-plugin': identity.execPlugin,
  'kubernetes-anonymous': identity.anonymous,
  'kubernetes-unauthorized': identity.unauthorized,
  'kubernetes-forbidden': identity.forbidden,
  'aws-auth-missing': cluster.awsAuthMissing,
  'aws-auth-exists': cluster.awsAuthExists,
  'helm-release-stuck': cluster.releaseStuck,
  'helm-name-in-use': cluster.nameInUse,
  'other-unauthorized': identity.otherUnauthorized,
  other: {
    headline: 'An error that tfauth does not recognise',
    steps: () => [
      { text: "It does not look like a matter of cluster access. Go by Terraform's own message." },
    ],
  },
};
