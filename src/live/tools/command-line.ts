import type { Environment } from '../../base/environment.ts';

export const PROGRAMS = ['kubectl', 'helm'] as const;
export type Program = (typeof PROGRAMS)[number];

export const OPTIONS = [
  'token',
  'kubeconfig',
  'context',
  'cluster',
  'user',
  'server',
  'ca',
  'insecure',
  'serverName',
  /** Any credential other than a token. */
  'rival',
] as const;
export type Option = (typeof OPTIONS)[number];

/** One flag as it was typed: its words' places in the command line. */
export interface GivenFlag {
  readonly option: Option;
  readonly value: string;
  readonly places: readonly number[];
}

export interface ToolCommand {
  readonly command: string;
  /** The command, and every later word that is neither a flag nor the value of a known one. */
  readonly operands: readonly string[];
  readonly flags: readonly GivenFlag[];
  /** What the flags and helm's variables come to. */
  readonly options: Readonly<Partial<Record<Option, string>>>;
}

interface Grammar {
  readonly flags: Readonly<Record<string, Option>>;
  readonly variables: Readonly<Partial<Record<Option, string>>>;
  /** The flags that may stand before the command and take no value. */
  readonly switches: RegExp;
  /**
   * The commands that call a cluster and only read the kubeconfig. Any other may print or edit it, as `kubectl config`
   * does, or be a plugin that expects the token itself.
   */
  readonly commands: string;
}

export const GRAMMARS: Readonly<Record<Program, Grammar>> = {
  kubectl: {
    flags: {
      '--token': 'token',
      '--kubeconfig': 'kubeconfig',
      '--context': 'context',
      '--cluster': 'cluster',
      '--user': 'user',
      '--server': 'server',
      '-s': 'server',
      '--certificate-authority': 'ca',
      '--insecure-skip-tls-verify': 'insecure',
      '--tls-server-name': 'serverName',
      '--client-certificate': 'rival',
      '--client-key': 'rival',
      '--username': 'rival',
      '--password': 'rival',
    },
    variables: {},
    switches: /^--(insecure-skip-tls-verify|match-server-version|warnings-as-errors|disable-compression)$/,
    commands: `alpha annotate api-resources api-versions apply attach auth autoscale certificate cluster-info cordon cp
      create debug delete describe diff drain edit events exec explain expose get label logs patch port-forward proxy
      replace rollout run scale set taint top uncordon version wait`,
  },
  helm: {
    flags: {
      '--kube-token': 'token',
      '--kubeconfig': 'kubeconfig',
      '--kube-context': 'context',
      '--kube-apiserver': 'server',
      '--kube-ca-file': 'ca',
      '--kube-insecure-skip-tls-verify': 'insecure',
      '--kube-tls-server-name': 'serverName',
    },
    variables: {
      token: 'HELM_KUBETOKEN',
      context: 'HELM_KUBECONTEXT',
      server: 'HELM_KUBEAPISERVER',
      ca: 'HELM_KUBECAFILE',
      insecure: 'HELM_KUBEINSECURE_SKIP_TLS_VERIFY',
      serverName: 'HELM_KUBETLS_SERVER_NAME',
    },
    switches: /^--(kube-insecure-skip-tls-verify|debug)$/,
    // The plugins `diff` and `secrets` call helm again.
    commands: `del delete diff get hist history install list ls rollback secrets status template test un uninstall
      upgrade`,
  },
};

/** In these commands `--user` names a subject, and not a user of the kubeconfig. */
const HAS_OWN_USER = /^(create (cluster)?rolebinding|set subject)\b/;

/** Reads how a call connects, as the program's own flag parser would. Undefined for a call to leave alone. */
export function parseToolCommand(
  program: Program,
  words: readonly string[],
  env: Environment,
): ToolCommand | undefined {
  const grammar = GRAMMARS[program];
  const found: GivenFlag[] = [];
  const operands: string[] = [];
  for (let at = 0; at < words.length && words[at] !== '--'; at++) {
    const word = words[at] ?? '';
    const [, name, attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? /^(-.)(?:=?(.+))?$/s.exec(word) ?? [];
    if (!name) {
      operands.push(word);
      continue;
    }
    const option = grammar.flags[name];
    // After the command, an unknown flag's value is taken for an operand, which does no harm.
    const takesNext = attached === undefined && !grammar.switches.test(name) && (option || !operands[0]);
    const places = takesNext ? [at, ++at] : [at];
    const value = takesNext ? words[at] : (attached ?? 'true');
    if (value === undefined) return undefined;
    if (option) found.push({ option, value, places });
  }
  const [command = ''] = operands;
  if (!grammar.commands.split(/\s+/).includes(command)) return undefined;
  const flags = found.filter(({ option }) => option !== 'user' || !HAS_OWN_USER.test(operands.join(' ')));
  const values = [
    ...Object.entries(grammar.variables).map(([option, name]) => [option, env[name]]),
    ...flags.map(({ option, value }) => [option, value]),
  ];
  const last = Object.entries(Object.fromEntries(values));
  return { command, operands, flags, options: Object.fromEntries(last.filter(([, value]) => value)) };
}
