import { expressionsIn, referencesIn } from '../../terraform/hcl/syntax.ts';
import { FILE_TYPES, type TokenUse } from './index.ts';
import { environmentOf, simpleCommandsOf, TOKEN, writtenAs } from './script.ts';

export interface UseProtection {
  /** `unknown` is for a program, a file or a value that the configuration does not show enough of. */
  readonly kind: 'live' | 'none' | 'unknown';
  /** What is given the token, in a word or two. */
  readonly user: string;
  readonly reason: string;
}

const KUBECONFIG = /kube.?config|\.kube\b|current-context/i;
/** What may stand before a command's program: the shell's own words, variables, and wrappers that keep the PATH. */
const PREAMBLE =
  /^(?:[({!]\s*|(?:if|then|elif|else|while|until|do|time|exec|command|env|export|timeout\s+\S+)(?:\s+|$)|\w+=(?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^\s"'])*\s*)*/;
const HTTP_CLIENTS = 'curl|wget|Invoke-RestMethod|Invoke-WebRequest';
/** These either send the token themselves, or run a command where tfauth's PATH does not reach. */
const FIXED_USERS = new RegExp(`^(?:${HTTP_CLIENTS}|ssh|sudo|docker)$`, 'i');
const INNER_HTTP_CLIENT = new RegExp(`(?:\\$\\(|\`)\\s*(${HTTP_CLIENTS})\\b[^)\`]*${TOKEN}`, 'i');
const LOGIN_VARIABLE = /^(?:KUBECONFIG|HELM_KUBETOKEN)$/;
const AS_LOGIN = new RegExp(
  `(?:--(?:(?:kube-)?token|kubeconfig)[=\\s]+|\\b(?:KUBECONFIG|HELM_KUBETOKEN)=)(?:["']|[$<]\\([^)]*?)*${TOKEN}`,
  'g',
);
const UNKNOWN: UseProtection = {
  kind: 'unknown',
  user: 'program',
  reason: 'tfauth renews the token only if kubectl or helm, found on its PATH, logs in with it',
};

export function protectionOf(use: TokenUse): UseProtection {
  const protection = ifUsed(use);
  if (use.isCertain || protection.kind === 'live') return protection;
  return {
    ...protection,
    kind: 'unknown',
    reason: 'tfauth cannot tell whether the value that it is given has the token',
  };
}

function ifUsed(use: TokenUse): UseProtection {
  const { kind } = use;
  if (kind === 'local-exec' || kind === 'external') return ofProgram(use);
  if (FILE_TYPES.includes(kind)) {
    return isKubeconfig(use)
      ? {
          kind: 'live',
          user: 'kubeconfig',
          reason: 'kubectl and helm get a new token when they read it in a run',
        }
      : { kind: 'unknown', user: 'file', reason: 'tfauth cannot tell what reads the file' };
  }
  if (kind === 'remote-exec' || kind === 'file')
    return {
      kind: 'none',
      user: kind === 'file' ? 'remote file' : kind,
      reason: 'the token goes to another machine',
    };
  const user = kind === 'http' ? 'HTTP request' : 'argument';
  return { kind: 'none', user, reason: 'its provider takes only a fixed token' };
}

/** Judges each simple command that gets the token by its program. The worst decides. */
function ofProgram(use: TokenUse): UseProtection {
  const environment = environmentOf(use);
  const variables = new Set([...environment].flatMap(([name, hasToken]) => (hasToken ? [name] : [])));
  let isPathKept = !environment.has('PATH');
  let isInKubeconfig = false;
  const verdicts = simpleCommandsOf(use).flatMap((written): UseProtection[] => {
    const command = written.replace(/\$(?:env:)?\{?(\w+)\}?/g, (all, name) =>
      variables.has(name) ? TOKEN : all,
    );
    const [preamble = ''] = PREAMBLE.exec(command) ?? [];
    const path = command.slice(preamble.length).replace(/\s.*|["']/gs, '');
    const name = path.replace(/.*[/\\]|\.exe$/g, '');
    const hasToken = command.includes(TOKEN);
    if (/\bPATH=(?!"?\$\{?PATH\b)/.test(preamble)) isPathKept = false;

    const sender =
      INNER_HTTP_CLIENT.exec(command)?.[1] ?? (hasToken && FIXED_USERS.test(name) ? name : undefined);
    if (sender) return [{ kind: 'none', user: sender, reason: `${sender} takes only a fixed token` }];
    if (path === '') {
      for (const [, variable = ''] of preamble.matchAll(new RegExp(`(\\w+)=[^=]*${TOKEN}`, 'g')))
        variables.add(variable);
      return [];
    }
    if (hasToken && /^(?:echo|printf)$/.test(name) && KUBECONFIG.test(command.split('>')[1] ?? '')) {
      isInKubeconfig = true;
      return [];
    }
    const isAmbient = isInKubeconfig || [...variables].some((each) => LOGIN_VARIABLE.test(each));
    if (!/^(?:kubectl|helm)$/.test(name) || !(hasToken || isAmbient)) return hasToken ? [UNKNOWN] : [];
    if (path.includes('/'))
      return [
        { kind: 'none', user: name, reason: `${name} is called by its path, and not through the PATH` },
      ];
    const isOnlyLogin = !command.replace(AS_LOGIN, '').includes(TOKEN);
    return [
      isOnlyLogin && isPathKept
        ? { kind: 'live', user: name, reason: 'an exec plugin renews its token' }
        : UNKNOWN,
    ];
  });
  const [first] = verdicts;
  const worst =
    verdicts.find(({ kind }) => kind === 'none') ?? verdicts.find(({ kind }) => kind === 'unknown');
  if (worst || !first) return worst ?? UNKNOWN;
  return { ...first, user: [...new Set(verdicts.map(({ user }) => user))].join(', ') };
}

/** Goes by the resource's name, its arguments, and the locals that they are built from. */
function isKubeconfig(use: TokenUse): boolean {
  const expressions = new Set(expressionsIn(use.body, (name) => name !== 'provisioner'));
  for (const expression of expressions)
    for (const reference of referencesIn(expression)) expressions.add(writtenAs(reference, use) ?? reference);
  return [use.address, ...[...expressions].map(({ text }) => text)].some((text) => KUBECONFIG.test(text));
}
