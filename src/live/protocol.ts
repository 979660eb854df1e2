/** What passes between the override, the plugin and the broker. The plugin loads this, so it stays small. */

export const PLUGIN_COMMAND = 'tfauth';
export const PLUGIN_SUBCOMMAND = 'credential';
export const STAND_IN_SUBCOMMAND = 'stand-in';
/** The shim of kubectl and helm runs this. */
export const TOOL_SUBCOMMAND = 'tool-call';
export const SHELL = '/bin/sh';

/** The override sets these on the plugin alone. */
export const TOKEN_VARIABLE = 'TFAUTH_ORIGINAL_TOKEN';
export const SECRETS_VARIABLE = 'TFAUTH_LOGIN_SECRETS';
/** Starts the placeholder that an override gives in place of a token that is written out in the configuration. */
export const WITHHELD_TOKEN = 'tfauth-withheld-';
/** The shell wrapper sets this when it starts the plugin for a provider that drops state on an error. */
export const DROPS_STATE_VARIABLE = 'TFAUTH_FRAGILE';
/** With these Node may print, fail or hang around tfauth's own code, so the plugin starts without them. */
export const START_UP_VARIABLES = ['NODE_OPTIONS', 'NODE_ICU_DATA', 'NODE_V8_COVERAGE', 'OPENSSL_CONF'];
/** tfauth sets these on Terraform. */
export const BROKER_VARIABLE = 'TFAUTH_BROKER';
export const BROKER_KEY_VARIABLE = 'TFAUTH_BROKER_KEY';

/** `traced` issued the token, `default` is the root's unaliased provider, and `other` must prove the same principal. */
export type IdentityRole = 'traced' | 'default' | 'other';

/** Terraform drops the plugin's arguments, or its environment, while any value in them is unknown. */
export interface PluginRequest {
  /** Base64 of the JSON that the override's `args` evaluate to. */
  readonly spec?: string | undefined;
  /** The plugin's environment, which is Terraform's own with the override's `env` on top. */
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly cwd: string;
  /** The caller would take a refusal to mean that its resources are gone. */
  readonly dropsStateOnError: boolean;
  /** The missing program that was called, and its arguments. */
  readonly standIn?: readonly string[] | undefined;
}

export interface ServedReply {
  readonly token: string;
  readonly renewAt: number;
  /** A client certificate to offer beside the token, as PEM. */
  readonly certificate?: { readonly cert: string; readonly key: string } | undefined;
}

export type PluginReply = ServedReply | { readonly error: string; readonly killProvider: boolean };

const ENTRY_MARK = '@kubeconfig';

/** The ID under which a plugin asks for the token of an entry in the settings file. */
export function entryBlockId(name: string): string {
  return `${name}${ENTRY_MARK}`;
}

export function isEntryBlock(id: string): boolean {
  return id.endsWith(ENTRY_MARK);
}
