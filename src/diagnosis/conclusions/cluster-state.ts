import { shellCommand } from '../../base/shell.ts';
import type { ClusterDescription } from '../../clouds/cloud.ts';
import type { Step } from '../advice/commands.ts';

export interface ClusterState {
  /** Completes "The cluster is". */
  readonly words: string;
  /** The endpoint of a cluster that is being changed may still answer. */
  readonly isDown: boolean;
  readonly step: Step;
}

const WAIT = 'No token will help. Wait until that is done, and run again.';
const down = (words: string, text = WAIT): ClusterState => ({ words, isDown: true, step: { text } });

/** The statuses of EKS, GKE and AKS. GKE calls a cluster that is being deleted STOPPING, and AKS one that is being stopped. */
const STATES: readonly (readonly [RegExp, ClusterState])[] = [
  [/^(?:CREATING|PROVISIONING|PENDING)$/i, down('still being created')],
  [/^Starting$/, down('starting')],
  [
    /^(?:DELETING|Deleting|STOPPING)$/,
    down('being deleted', 'No token will help, and its objects go with it.'),
  ],
  [/^Stop(?:ped|ping)$/, down('stopped', 'No token will help. Start it, and run again.')],
  [
    /^(?:UPDATING|RECONCILING|Upgrading|Scaling|Migrating|Restoring|Canceling)$/i,
    {
      words: 'being changed',
      isDown: false,
      step: {
        text: 'Its API server can be away for minutes during an upgrade or a repair. Wait until that is done, and run again.',
      },
    },
  ],
  [
    /^(?:FAILED|ERROR|DEGRADED)$/i,
    {
      words: 'in a failed state',
      isDown: false,
      step: { text: "No token will help. The cloud's console says what failed." },
    },
  ],
];

/** What a cluster's status means for its endpoint. Undefined for one that is simply running. */
export function stateOf(cluster: ClusterDescription | undefined): ClusterState | undefined {
  const state = STATES.find(([pattern]) => pattern.test(cluster?.status ?? ''))?.[1];
  const [, subscription, group] =
    /^\/subscriptions\/([^/]+)\/resourcegroups\/([^/]+)/i.exec(cluster?.id ?? '') ?? [];
  if (!cluster || state?.words !== 'stopped' || !subscription || !group) return state;
  const start = [
    'az',
    'aks',
    'start',
    '--subscription',
    subscription,
    '--resource-group',
    group,
    '--name',
    cluster.name,
  ];
  return { ...state, step: { ...state.step, commands: [shellCommand(start)] } };
}
