import type { Step } from '../advice/commands.ts';
import { execPlugin, loginExpired } from '../advice/identity.ts';
import type { AdviceValues } from '../advice-values.ts';
import { classify } from '../causes.ts';
import type { Evidence } from '../evidence/types.ts';
import { type Conclusion, descriptionOf, isOtherCluster, knownFacts, skewOf } from './conclusion.ts';
import { grantEksAccess } from './eks-access.ts';

const cause = 'kubernetes-unauthorized';

/** Tells apart the faults that a cluster answers with the same 401. */
export function unauthorized(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const { credential, probe, token } = evidence;
  const isNew = credential === 'fresh' || credential === 'exec';
  if (probe?.outcome === 'accepted') return isNew ? expiredToken(evidence) : undefined;
  if (probe?.outcome === 'refused' && skewOf(evidence) && evidence.cloud === 'eks') return SKEWED_CLOCK;
  if (!isNew && token?.isExpired) return loginFailed(evidence, values) ?? expiredToken(evidence);
  if (probe?.outcome !== 'refused') return loginFailed(evidence, values);
  if (!isNew && !(evidence.cloud && token)) return loginFailed(evidence, values) ?? fixedCredential(evidence);
  return evidence.cloud === 'eks' && isOtherCluster(evidence)
    ? wrongName(evidence)
    : unknownIdentity(evidence);
}

/** Explains why no new credential could be made, if that is so. */
export function loginFailed(
  { loginProblem, plugin }: Evidence,
  values: AdviceValues,
): Conclusion | undefined {
  if (loginProblem === undefined) return undefined;
  const facts = knownFacts([['login', loginProblem]]);
  const loginValues = { ...values, plugin, text: loginProblem };
  const problem = classify({ severity: 'error', summary: loginProblem, detail: '', address: null });
  if (problem === 'cloud-credentials-expired')
    return { cause: problem, headline: loginExpired.headline, facts, steps: loginExpired.steps(loginValues) };
  if (plugin === undefined) {
    const text = 'Fix the login, or pin the identity for this host in .tfauth.yaml.';
    return { cause, headline: 'No new token can be made', facts, steps: [{ text }] };
  }
  const steps = /^\S+ was not found/.test(loginProblem)
    ? execPlugin.steps(loginValues)
    : [{ text: "That is the plugin's own message, which Terraform hides. Fix what it names." }];
  return { cause: 'exec-plugin', headline: execPlugin.headline, facts, steps };
}

const SKEWED_CLOCK: Conclusion = {
  cause,
  headline: "This machine's clock is wrong",
  facts: [],
  steps: [
    {
      text: 'An EKS token is signed with the time, so even a new one is refused. Set the clock; with systemd:',
      commands: ['sudo timedatectl set-ntp true'],
    },
  ],
};

function expiredToken({ token, probe, credential, unprotected }: Evidence): Conclusion {
  const isAccepted = probe?.outcome === 'accepted';
  const steps: Step[] = [
    ...(token?.isExpired
      ? []
      : [{ guess: true, text: 'The token had expired, or the identity was given access only just now.' }]),
    unprotected
      ? { text: `It takes a new token. tfauth could not renew this one: ${unprotected}.` }
      : { text: 'Nothing needs fixing in the cluster; it takes only a new token.' },
  ];
  if (credential !== 'fresh' && credential !== 'exec') {
    steps.push({
      text: 'To have tfauth make one for each run, name its variable as tokenEnv in .tfauth.yaml.',
    });
  }
  return {
    cause,
    headline: token?.isExpired
      ? 'The token had expired'
      : 'The cluster refused a token, but accepts a new one',
    facts: knownFacts([
      ['new token', isAccepted && `accepted${probe.username ? ` as ${probe.username}` : ''}`],
    ]),
    steps,
  };
}

function fixedCredential({ credential, cloud }: Evidence): Conclusion {
  const what = credential === 'certificate' ? 'client certificate' : 'token';
  return {
    cause,
    headline: `The cluster refuses the ${what}`,
    facts: [['probe', 'refused again just now']],
    steps: [
      { guess: true, text: 'It has expired, was revoked, or is for another cluster.' },
      {
        text: cloud
          ? 'Supply a new one.'
          : "It is not a cloud's, so tfauth cannot renew it. Supply a new one.",
      },
    ],
  };
}

function wrongName(evidence: Evidence): Conclusion {
  const { name, host } = descriptionOf(evidence) ?? {};
  return {
    cause,
    headline: 'The token is signed for another cluster',
    facts: knownFacts([['signed for', host ? `${name} (${host})` : name]]),
    steps: [
      {
        text: "An EKS token names its cluster. Take the token's name, the host and the CA from the same one.",
      },
    ],
  };
}

const GUESSES = {
  gke: 'The token lacks the cloud-platform and userinfo.email scopes, or the account is disabled.',
  aks: "The cluster does not use Entra ID, or trusts another tenant than this identity's.",
  other: "The plugin's identity has no access to this cluster, or its token is for another one.",
};

function unknownIdentity(evidence: Evidence): Conclusion {
  const { cloud, credential } = evidence;
  const { facts, steps } =
    cloud === 'eks'
      ? grantEksAccess(evidence)
      : { facts: [], steps: [{ guess: true, text: GUESSES[cloud ?? 'other'] }] };
  return {
    cause,
    headline: 'The cluster does not know this identity',
    facts: [...knownFacts([['new token', credential !== 'token' && 'refused too']]), ...facts],
    steps,
  };
}
