import { firstSet } from '../../base/environment.ts';
import type { CloudName } from '../../clouds/cloud.ts';
import { whyNoPlugin } from '../../live/providers/blocks.ts';
import { type Connection, connectionOf } from '../../live/providers/connection.ts';
import { type Dialect, KUBECONFIG_ARGUMENTS } from '../../live/providers/dialects.ts';
import { PLACEHOLDER } from '../../terragrunt/unit-files.ts';
import type { Row, Subject, Suggestion } from '../render.ts';
import { aksPlugin } from './aks.ts';
import { eksPlugin } from './eks.ts';
import { execText } from './exec-text.ts';
import { gkePlugin } from './gke.ts';
import { identityOf } from './identity.ts';
import type { Login, Plugin } from './plugin.ts';
import { NoEquivalent } from './values.ts';

type Advice = Pick<Suggestion, 'exec' | 'program' | 'remove' | 'reason' | 'notes'>;

const PLUGINS: Readonly<Record<CloudName, (login: Login) => Plugin | Promise<Plugin>>> = {
  eks: eksPlugin,
  gke: gkePlugin,
  aks: aksPlugin,
};
/** A provider never calls its plugin while it has one of these. */
const OTHER_LOGINS = ['username', 'password', 'client_certificate', 'client_key'];

/** For each block, the `exec` block that does tfauth's job with the same identity, or why there is none. */
export function suggestionsFor(rows: readonly Row[], isOffline: boolean): Promise<Suggestion[]> {
  return Promise.all(
    rows.map(async (row) => {
      const { name, alias, unit, module, file, line } = row;
      const advice = await adviceFor(row, isOffline).catch((error) => {
        if (error instanceof NoEquivalent)
          return none(`No exec block is sure to have its identity: ${error.message}`);
        throw error;
      });
      return { name, alias, unit, module, file, line, ...advice };
    }),
  );
}

function none(reason: string): Advice {
  return { exec: null, program: null, remove: [], reason, notes: [] };
}

async function adviceFor(row: Row, isOffline: boolean): Promise<Advice> {
  const { subject, authentication } = row;
  const { block, env } = subject;
  const { dialect } = block;
  if (authentication.startsWith('exec')) return none('It has an exec plugin already');
  if (row.protection === 'unneeded') return none(`It needs no exec block: ${row.reason}`);
  const obstacle = dialect ? whyNoPlugin(block) : row.reason;
  if (obstacle || !dialect) return none(`It can have no exec block: ${obstacle}`);
  if (authentication === 'certificate' && row.accepted)
    return none('It needs no exec block: its certificate works');

  const connection = connectionOf(block, dialect);
  const remove = replacedArguments(connection);
  const { cloud, when, ...identity } = identityOf(row, subject, connection);
  const plugin = await PLUGINS[cloud.name]({ ...identity, env, cwd: subject.folder, isOffline });
  // The token of a kubeconfig would win over the plugin.
  const loadsKubeconfig = dialect.hasLoadSwitch && connection.get('load_config_file')?.text !== 'false';
  if (loadsKubeconfig && !connection.get('host'))
    throw new NoEquivalent('it takes its host from a kubeconfig, whose user may win');
  const exec = execText(plugin, dialect, when, loadsKubeconfig ? ['load_config_file = false'] : []);
  if (exec.includes(PLACEHOLDER))
    throw new NoEquivalent('Terragrunt fills in a part of it. Run doctor after init, and without --offline');
  return {
    exec,
    program: plugin.command,
    remove: loadsKubeconfig && connection.get('load_config_file') ? [...remove, 'load_config_file'] : remove,
    reason: `It logs in as ${identity.label} does`,
    notes: [...(plugin.notes ?? []), ...variableNotes(dialect, subject)],
  };
}

/** The block's arguments that the plugin takes the place of. */
function replacedArguments({ get, exec }: Connection): string[] {
  const others = OTHER_LOGINS.filter(get);
  const hasKubeconfig = KUBECONFIG_ARGUMENTS.some(get);
  if (!get('token')) {
    if (others.length > 0 && !hasKubeconfig) return others;
    throw new NoEquivalent(
      'its token comes from a kubeconfig or the environment, which does not say whose it is',
    );
  }
  if (others.length > 0 || hasKubeconfig || exec.length > 0 || get('exec'))
    throw new NoEquivalent('it has another login beside its token, which may win over a plugin');
  return ['token'];
}

function variableNotes(
  { readsVariables, kubeconfigVariables, hasLoadSwitch }: Dialect,
  { env }: Subject,
): string[] {
  const rivals = [...(readsVariables ? ['KUBE_TOKEN'] : []), ...(hasLoadSwitch ? [] : kubeconfigVariables)];
  return rivals
    .filter((name) => firstSet(env, name))
    .map((name) => `Unset ${name}, whose login may win over a plugin.`);
}
