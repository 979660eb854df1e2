import { AKS_AUDIENCE } from '../../clouds/aks/token.ts';
import { accessRemoved, blameChanges } from '../advice/access.ts';
import type { Step } from '../advice/commands.ts';
import { addCredential, anonymous, execPlugin } from '../advice/identity.ts';
import { loginExpired } from '../advice/login.ts';
import type { AdviceValues } from '../advice-values.ts';
import { classifyText } from '../causes.ts';
import type { EndedLogin, Evidence } from '../evidence/types.ts';
import { knownFacts } from '../findings.ts';
import { type Conclusion, descriptionOf, isOtherCluster, skewOf } from './conclusion.ts';
import { grantEksAccess } from './eks-access.ts';
import { wrongPlace } from './wrong-place.ts';

const cause = 'kubernetes-unauthorized';

/** Tells apart the faults that a cluster answers with the same 401. */
export function unauthorized(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const { credential, probe, token, endedLogin, wrongAudience } = evidence;
  const isNew = credential === 'fresh' || credential === 'exec';
  if (probe?.outcome === 'refused' && skewOf(evidence) && evidence.cloud === 'eks') return SKEWED_CLOCK;
  if (endedLogin) return loginEnded(endedLogin, values);
  if (probe?.outcome === 'anonymous') return noCredential(evidence, values);
  if (probe?.outcome === 'accepted') return isNew ? expiredToken(evidence) : undefined;
  if (!isNew && token?.isExpired) return loginFailed(evidence, values) ?? expiredToken(evidence);
  if (probe?.outcome !== 'refused') return loginFailed(evidence, values);
  if (wrongAudience) return notForAks(wrongAudience, evidence);
  if (!isNew && !(evidence.cloud && token)) return loginFailed(evidence, values) ?? fixedCredential(evidence);
  if (evidence.cloud === 'eks' && isOtherCluster(evidence)) return wrongName(evidence);
  const misplaced = wrongPlace(evidence, cause, false);
  if (misplaced) return misplaced;
  const removed = accessRemoved(values, 401, evidence.missingGrants);
  return removed
    ? { cause, headline: removed.headline, facts: [], steps: removed.steps(values) }
    : unknownIdentity(evidence, values);
}

export function loginEnded(
  { label, problem, remedy }: Partial<EndedLogin>,
  values: AdviceValues,
): Conclusion {
  return {
    cause: 'cloud-credentials-expired',
    headline: loginExpired.headline,
    facts: knownFacts([
      ['login', label],
      ['reason', problem],
    ]),
    steps: loginExpired.steps({ ...values, text: problem ?? values.text, remedy }),
  };
}

/** Explains why no new credential could be made, if that is so. */
export function loginFailed(
  { loginProblem, endedLogin, plugin, token }: Evidence,
  values: AdviceValues,
): Conclusion | undefined {
  if (endedLogin) return loginEnded(endedLogin, values);
  if (loginProblem === undefined) return undefined;
  if (classifyText(loginProblem) === 'cloud-credentials-expired')
    return loginEnded({ problem: loginProblem }, values);
  const facts = knownFacts([['login', loginProblem]]);
  if (plugin === undefined) {
    const text = 'Fix the login, or pin the identity for this host in .tfauth.yaml.';
    const headline = token?.isExpired
      ? 'The token had expired, and no new token can be made'
      : 'No new token can be made';
    return { cause, headline, facts, steps: [{ text }] };
  }
  const steps = /^\S+ was not found/.test(loginProblem)
    ? execPlugin.steps({ ...values, plugin, text: loginProblem })
    : [{ text: "That is the plugin's own message, which Terraform hides. Fix what it names." }];
  return { cause: 'exec-plugin', headline: execPlugin.headline, facts, steps };
}

/** A cluster that allows no anonymous request answers one with a 401. */
export function noCredential({ credential }: Evidence, values: AdviceValues): Conclusion {
  const isSure = credential === 'none';
  return {
    cause: 'kubernetes-anonymous',
    headline: anonymous.headline,
    facts: knownFacts([['credential', isSure && 'none: no token, exec plugin or client certificate']]),
    steps: isSure ? addCredential(values) : anonymous.steps(values),
  };
}

function notForAks(audience: string, { plugin }: Evidence): Conclusion {
  const step: Step = plugin
    ? {
        text: 'AKS takes only tokens for its own application. Give the plugin:',
        snippet: `"--server-id", "${AKS_AUDIENCE}"`,
      }
    : {
        text: 'AKS takes only tokens for its own application. Get one of those, which tfauth then renews:',
        commands: [`az account get-access-token --resource ${AKS_AUDIENCE} --query accessToken --output tsv`],
      };
  return {
    cause,
    headline: 'The Entra token is for the wrong audience',
    facts: [['audience', audience]],
    steps: [step],
  };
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
      : { guess: !isAccepted, text: 'Nothing needs fixing in the cluster; it takes only a new token.' },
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

const UNCONFIRMED: Omit<Conclusion, 'facts'> = {
  cause,
  headline: 'The cluster refuses a token that STS did not identify',
  steps: [
    {
      text: 'tfauth got no answer from STS about it, so it cannot tell whose the token is, or why it is refused. If the login behind it works, the cluster does not know that identity. To see:',
      commands: ['aws sts get-caller-identity'],
    },
  ],
};

/** Access is advised only for a principal that its cloud has just vouched for. */
function unknownIdentity(evidence: Evidence, values: AdviceValues): Conclusion {
  const { cloud, credential, principal } = evidence;
  const newToken = knownFacts([['new token', credential !== 'token' && 'refused too']]);
  if (cloud === 'eks' && !principal) return { ...UNCONFIRMED, facts: newToken };
  const { facts, steps } =
    cloud === 'eks'
      ? grantEksAccess(evidence, values)
      : { facts: [], steps: [{ guess: true, text: GUESSES[cloud ?? 'other'] }] };
  return {
    cause,
    headline: 'The cluster does not know this identity',
    facts: [...newToken, ...facts],
    steps: [...blameChanges(values, 401), ...steps],
  };
}
