import type { AdviceValues } from '../advice-values.ts';
import {
  CA_IS_NOT_PEM,
  type Cause,
  CERTIFICATE_IS_NOT_PEM,
  isClusterSource,
  LOCAL_ACCOUNTS_ARE_OFF,
} from '../causes.ts';
import * as access from './access.ts';
import * as cluster from './cluster.ts';
import type { Advice } from './commands.ts';
import * as host from './host.ts';
import * as identity from './identity.ts';
import * as login from './login.ts';
import { programAdvice } from './programs.ts';
import * as state from './state.ts';

/** In the order shown: what can lose data comes first, and a cause before its usual consequences. */
export const ADVICE: Readonly<Record<Cause, Advice>> = {
  'state-not-saved': state.notSaved,
  'cloud-credentials-expired': login.loginExpired,
  'state-locked': state.locked,
  'plan-stale': state.planStale,
  'cluster-unconfigured': host.unconfigured,
  'cluster-unreachable': cluster.unreachable,
  'exec-plugin': identity.execPlugin,
  'kubernetes-anonymous': identity.anonymous,
  'kubernetes-unauthorized': identity.unauthorized,
  'kubernetes-forbidden': access.forbidden,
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

/** The advice for a cause, or closer advice where the error's words or the rest of the run tell more. */
export function adviceFor(cause: Cause, values: AdviceValues): Advice {
  return closerAdvice(cause, values) ?? ADVICE[cause];
}

export function closerAdvice(cause: Cause, values: AdviceValues): Advice | undefined {
  const { text, address = '', hasLoginEnded, slowStep, kubeconfig, quotedCause } = values;
  switch (cause) {
    case 'kubernetes-unauthorized':
      return hasLoginEnded
        ? login.tokenOfEndedLogin
        : (access.accessRemoved(values, 401) ?? (slowStep && identity.outlasted));
    case 'kubernetes-forbidden':
      return access.accessRemoved(values, 403);
    case 'cluster-unconfigured':
      if (kubeconfig) return host.missingKubeconfig;
      if (CA_IS_NOT_PEM.test(text)) return host.caIsNotPem;
      if (CERTIFICATE_IS_NOT_PEM.test(text)) return host.certificateIsNotPem;
      return isClusterSource(address) ? host.clusterNotFound : undefined;
    case 'other-unauthorized':
    case 'other':
      if (LOCAL_ACCOUNTS_ARE_OFF.test(text)) return identity.localAccountsOff;
      if (!values.wasGuarded && login.GOOGLE_REFUSED_TOKEN.test(text)) return login.googleTokenRefused;
      return hasLoginEnded && quotedCause === 'kubernetes-unauthorized'
        ? login.tokenOfEndedLogin
        : programAdvice(values);
    default:
      return undefined;
  }
}
