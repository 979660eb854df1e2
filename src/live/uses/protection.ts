import type { Module } from '../../terraform/config/module.ts';
import { type Expression, expressionsIn, referencesIn } from '../../terraform/hcl/syntax.ts';
import { FILE_TYPES, type TokenUse } from './index.ts';

export interface UseProtection {
  /** `unknown` is for a program or a file whose readers the configuration does not show. */
  readonly kind: 'live' | 'none' | 'unknown';
  /** What is given the token, in a word or two. */
  readonly user: string;
  readonly reason: string;
}

/** A command's word ends at white space, a quote or an operator, or in HCL's source at an escape such as `\n`. */
const START = String.raw`(?<=^|[\s"'\x60;&|({]|\\[nt])`;
const END = String.raw`(?:\.exe)?(?=[\s"',]|$)`;
const CLIENT = new RegExp(`${START}(kubectl|helm)${END}(?!\\s+registry)`, 'g');
const CLIENT_BY_PATH = /[^\s"']*\/(?:kubectl|helm)(?=[\s"',][^\n;&|]*--(?:(?:kube-)?token|kubeconfig))/;
/** A download beside kubectl has no token, so the command must send one. */
const HTTP_CLIENT =
  /\b(curl|wget|Invoke-(?:RestMethod|WebRequest))\b[^\n;&|]*(?:authorization|bearer|token)/i;
const KUBECONFIG = /kube.?config|\.kube\b|current-context/i;

export function protectionOf(use: TokenUse): UseProtection {
  const { kind } = use;
  if (kind === 'local-exec' || kind === 'external') return ofCommand(textOf(use));
  if (FILE_TYPES.includes(kind)) {
    return KUBECONFIG.test(`${use.address} ${textOf(use)}`)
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

function ofCommand(text: string): UseProtection {
  const other = HTTP_CLIENT.exec(text)?.[1];
  if (other) return { kind: 'none', user: other, reason: `${other} takes only a fixed token` };
  const path = CLIENT_BY_PATH.exec(text)?.[0];
  if (path) {
    const user = path.replace(/.*\//, '');
    return { kind: 'none', user, reason: `${user} is called by its path, and not through the PATH` };
  }
  const user = [...new Set(Array.from(text.matchAll(CLIENT), ([, name]) => name))].join(', ');
  if (user) return { kind: 'live', user, reason: 'an exec plugin renews its token' };
  return {
    kind: 'unknown',
    user: 'program',
    reason: 'tfauth renews the token only if kubectl or helm is given it',
  };
}

/** The source of a use's arguments, and of the locals and triggers that they are built from, with lines joined. */
function textOf({ body, block, module }: TokenUse): string {
  const expressions = new Set(expressionsIn(body, (name) => name !== 'provisioner'));
  for (const expression of expressions)
    for (const { names } of referencesIn(expression)) {
      const value = valueAt(names, module, block);
      if (value) expressions.add(value);
    }
  return [...expressions]
    .map(({ text }) => text)
    .join('\n')
    .replace(/\\\r?\n/g, ' ');
}

function valueAt(
  [root, name = '']: readonly string[],
  module: Module,
  { body }: TokenUse['block'],
): Expression | undefined {
  if (root === 'local') return module.local(name);
  return root === 'self' ? body.attribute(name === 'output' ? 'input' : name) : undefined;
}
