import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import { type Entries, object } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import {
  BROKER_VARIABLE,
  DROPS_STATE_VARIABLE,
  PLUGIN_COMMAND,
  PLUGIN_SUBCOMMAND,
  SECRETS_VARIABLE,
  SHELL,
  START_UP_VARIABLES,
  TOKEN_VARIABLE,
} from '../protocol.ts';
import type { OverrideConditions } from './conditions.ts';
import { fits, type PluginArgs } from './plugin-args.ts';

/**
 * An override in an encrypted plan or on a remote runner may be run without tfauth. This script then kills the
 * provider if the plugin fails for any reason, such as not being installed.
 */
const KILL_PROVIDER_ON_FAILURE = [
  `[ -z "$${BROKER_VARIABLE}" ] || exec "$0" "$@"`,
  `trap '' HUP INT`,
  `${DROPS_STATE_VARIABLE}=1 "$0" "$@" || kill -KILL $PPID`,
].join('; ');

/** The arguments of the `exec` block or attribute that calls the plugin. */
export function execArguments(conditions: OverrideConditions): Entries {
  const command = quote(PLUGIN_COMMAND);
  const args = `[${quote(PLUGIN_SUBCOMMAND)}, ${specArgument(conditions.pluginArgs.spec)}]`;
  const hasShell = `try(fileexists(${quote(SHELL)}), false)`;
  const script = `["-c", ${quote(KILL_PROVIDER_ON_FAILURE)}, ${command}]`;
  const { killsOnFailure } = conditions;
  return [
    ['api_version', quote(EXEC_API_VERSION)],
    ['command', killsOnFailure ? `${hasShell} ? ${quote(SHELL)} : ${command}` : command],
    ['args', killsOnFailure ? `concat(${hasShell} ? ${script} : [], ${args})` : args],
    ['env', object(variables(conditions))],
  ];
}

/** HCL for the plugin's argument. A spec that is too long loses its CA, and if it is still too long, is left out. */
export function specArgument(spec: string): string {
  const encoded = (value: string) => `base64encode(jsonencode(${value}))`;
  const [whole, short] = [
    encoded('tfauth_spec'),
    encoded('merge(tfauth_spec, { ca = null, caOmitted = true })'),
  ];
  return `[for tfauth_spec in [${spec}] : ${fits(whole)} ? ${whole} : ${fits(short)} ? ${short} : ""][0]`;
}

function variables({ pluginArgs, connection, condition }: OverrideConditions): Entries {
  const token = connection.get('token')?.text;
  // Naming the token here also keeps the provider waiting for its source.
  return pluginVariables(token && (condition === 'true' ? token : `try(coalesce(${token}), "")`), pluginArgs);
}

/** HCL for the plugin's environment. */
export function pluginVariables(original: string | undefined, { secrets }: PluginArgs): Entries {
  const ifItFits = `${fits('base64encode(tfauth_secrets)')} ? tfauth_secrets : ""`;
  return [
    [TOKEN_VARIABLE, original ?? '""'],
    [SECRETS_VARIABLE, secrets && `[for tfauth_secrets in [jsonencode(${secrets})] : ${ifItFits}][0]`],
    ...START_UP_VARIABLES.map((name) => [name, '""'] as const),
  ];
}
