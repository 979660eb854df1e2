import { plural } from '../../base/text.ts';
import type { Unreachable } from '../../kubernetes/api.ts';
import { unreachable, whyUnreachable } from '../advice/cluster.ts';
import { offerRepair, type Step, stateRmCommands } from '../advice/commands.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Cause } from '../causes.ts';
import { isSurelyGone } from '../evidence/absence.ts';
import type { Evidence } from '../evidence/types.ts';
import { knownFacts } from '../findings.ts';
import { stateOf } from './cluster-state.ts';
import { type Conclusion, descriptionOf, isOtherCluster } from './conclusion.ts';

const SYMPTOMS: Readonly<Record<Unreachable['reason'], readonly [fact: string, asInGo: string]>> = {
  dns: ['its name does not resolve', 'no such host'],
  timeout: ['does not answer', 'i/o timeout'],
  'connection-refused': ['refuses connections', 'connection refused'],
  tls: ['answers, but its certificate is not trusted', 'x509: '],
  network: ['cannot be reached', 'i/o timeout'],
};

export function gone(evidence: Evidence, values: AdviceValues, cause: Cause): Conclusion {
  const { cloudInfo, objects, mayHaveMoved, at } = evidence;
  const stamp = new Date(at).toISOString().replace(/[-:]|\.\d+/g, '');
  const isSure = isSurelyGone(evidence);
  const isRepairable = (cloudInfo?.isRecordedPlace || cloudInfo?.isOnlyPlace) && objects?.length !== 0;
  const place = cloudInfo?.place ?? cloudInfo?.region;
  const forget: Step = {
    text: mayHaveMoved
      ? `State does not show that each of these objects was made in this cluster, and one in another may still run. Only ${isSure ? '' : 'when you are sure that it was deleted, and only '}for those that were in it, back the state up, then forget them:`
      : isSure
        ? 'Its objects went with it. Back the state up, then forget them:'
        : 'Only when you are sure that it was deleted, back the state up, then forget its objects:',
    commands: stateRmCommands(values, objects ?? ['ADDRESS'], stamp),
  };
  return {
    cause,
    headline: isSure ? 'The cluster is gone' : 'The cluster may be gone',
    facts: knownFacts([
      ['cloud', `${cloudInfo?.cloud.toUpperCase()} has no such cluster${place ? ` in ${place}` : ''}`],
      ['endpoint', symptomOf(evidence)],
      ['in state', objects && plural(objects.length, 'object')],
    ]),
    steps: [
      ...(isSure ? [] : [PERHAPS_ELSEWHERE]),
      ...(cloudInfo?.isOnlyPlace ? [CHECK_PLACE] : []),
      ...(isRepairable ? offerRepair(values, 'forget its objects') : []),
      objects?.length === 0
        ? { text: 'Create the cluster first, or point the provider at another.' }
        : forget,
      ...(/(?:^|\.)data\.(?:aws|google|azurerm)_/.test(values.address ?? '') ? [STILL_READ] : []),
    ],
  };
}

const PERHAPS_ELSEWHERE: Step = {
  guess: true,
  text: 'It was deleted. But state does not show where it was, and one in another account or region, behind a tunnel or VPN that is down, looks the same. Rule that out first.',
};

const CHECK_PLACE: Step = {
  text: 'State no longer has the cluster, and names no other place. Check that the one above is where it was.',
};

const STILL_READ: Step = {
  text: 'The data source will fail until the cluster exists again, or it is taken out of the configuration. To destroy the rest as it is, add -refresh=false.',
};

export function noAnswer(evidence: Evidence, probe: Unreachable, values: AdviceValues): Conclusion {
  const { cloudInfo } = evidence;
  const cluster = descriptionOf(evidence);
  const [, tryIt] = unreachable.steps(values);
  const guess = { guess: true, text: whyUnreachable(SYMPTOMS[probe.reason][1]) };
  const state = stateOf(cluster);
  const reason = state?.isDown ? undefined : establishedReason(evidence, probe);
  // A change that is under way explains no silence that a private endpoint or another CA explains for certain.
  const isInTheWay =
    (state !== undefined && (!reason || reason.guess === true) && probe.reason !== 'tls') || state?.isDown;
  const reasons = [isInTheWay ? state?.step : undefined, reason].filter((step) => step !== undefined);
  return {
    cause: 'cluster-unreachable',
    headline: isInTheWay ? `The cluster is ${state?.words}` : unreachable.headline,
    facts: knownFacts([
      ['endpoint', symptomOf(evidence)],
      ['status', cluster?.status],
      ['access', cluster?.publicEndpoint === false && 'private endpoint only'],
      ['access', cluster?.allowedRanges && `only from ${cluster.allowedRanges.join(', ')}`],
      ['access', cluster?.publicEndpoint && !cluster.allowedRanges && 'public'],
      [
        'cloud',
        typeof cloudInfo?.cluster === 'string' &&
          'found no such cluster, perhaps in the wrong account or region',
      ],
      ['cloud', cloudInfo?.problem],
    ]),
    steps:
      reasons.length > 0
        ? reasons
        : [cluster?.publicEndpoint && probe.reason !== 'tls' ? NETWORK_FAULT : guess, tryIt ?? []].flat(),
  };
}

const NETWORK_FAULT: Step = {
  guess: true,
  text: 'A firewall, a proxy or a tunnel on the way is at fault, since the endpoint is public.',
};

function establishedReason(evidence: Evidence, { reason }: Unreachable): Step | undefined {
  const cluster = descriptionOf(evidence);
  if (!cluster) return undefined;
  if (isOtherCluster(evidence)) {
    return {
      text: `The cluster of this name has another CA than the provider block's, as after a replacement. Take the host and the CA from the cluster as it is now${cluster.host ? `, at ${cluster.host}` : ''}.`,
    };
  }
  if (reason === 'tls') return undefined;
  if (cluster.publicEndpoint === false) {
    return {
      text: "No token will help. Run Terraform inside the cluster's network, or set proxy_url to a proxy there.",
    };
  }
  return (
    cluster.allowedRanges && {
      guess: true,
      text: "This machine's public address is not in those ranges. Add it, or run Terraform from one of them.",
    }
  );
}

function symptomOf({ probe }: Evidence): string | undefined {
  return probe?.outcome === 'unreachable' ? SYMPTOMS[probe.reason][0] : undefined;
}

export function reachableNow(evidence: Evidence): Conclusion {
  const cluster = descriptionOf(evidence);
  const state = stateOf(cluster);
  const guess = {
    guess: true,
    text: 'It was starting or being upgraded, or the network dropped. Run again.',
  };
  return {
    cause: 'cluster-unreachable',
    headline: state
      ? `The cluster is ${state.words}, but answers now`
      : 'The cluster could not be reached, but answers now',
    facts: knownFacts([['status', state && cluster?.status]]),
    steps: [state?.step ?? guess],
  };
}
