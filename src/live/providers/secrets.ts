import { type Body, type Expression, literalString } from '../../terraform/hcl/syntax.ts';
import type { Connection } from './connection.ts';
import { CONNECTION_ARGUMENTS } from './dialects.ts';

const SECRET_NAME = /(token|password|secret|secret_access_key|client_key|private_key)$/i;
/** The scheme may be left out of a proxy's address. */
const URL_WITH_PASSWORD = /(?:^"|:\/\/)[^/\s:@"]+:(?!\$\{[^@]*\}@)[^/\s@"]+@/;
/** Functions whose string arguments are paths and patterns. */
const READERS = /^(file|filebase64|templatefile|pathexpand|abspath|fileexists|can|regex)$/;
/** Functions whose result is one of their arguments, or is made of them. */
const CHOOSERS =
  /^(try|coalesce|coalescelist|concat|one|element|(non)?sensitive|tostring|trimspace|chomp|base64decode)$/;
/** A shorter literal that is not itself the result is a key, a separator or a format. */
const SHORTEST_SECRET = 20;

/** The expressions of a connection that have a secret written out, and so may not be copied. */
export function secretsIn({ get, exec, container }: Connection): Expression[] {
  const attributes = (body: Body) => body.names.map((name) => [name, body.attribute(name)] as const);
  const named = [
    ...[...CONNECTION_ARGUMENTS, 'exec'].map((name) => [name, get(name)] as const),
    ...exec.flatMap(({ body, dynamic }) => [...attributes(body), ['', dynamic?.forEach] as const]),
    ['', container && 'body' in container ? container.dynamic?.forEach : container] as const,
  ];
  return named.flatMap(([name, expression]) =>
    expression && containsSecret(name, expression) ? [expression] : [],
  );
}

/** Whether an expression that gives a secret has it written out. Terraform prints source in its errors. */
export function isLiteralSecret(expression: Expression, isResult = true): boolean {
  const inAny = (parts: readonly Expression[], result: boolean) =>
    parts.some((part) => isLiteralSecret(part, result));
  switch (expression.kind) {
    case 'literal':
      return (literalString(expression)?.length ?? 0) >= (isResult ? 1 : SHORTEST_SECRET);
    case 'reference':
      return false;
    case 'conditional':
      return inAny(expression.parts.slice(1), isResult);
    case 'template':
      return (
        !/^"(\$\{|[.~]?\/)/.test(expression.text) &&
        /[\w+=-]{20}/.test(expression.text.replace(/\$\{.*?\}/g, ' '))
      );
    case 'call':
      if (expression.name === 'lookup') return inAny(expression.parts.toSpliced(1, 1), isResult);
      return (
        !READERS.test(expression.name) && inAny(expression.parts, isResult && CHOOSERS.test(expression.name))
      );
    default:
      return inAny(expression.parts, isResult && expression.kind === 'tuple');
  }
}

/** Whether any argument or key that is named like a secret has one written out. */
export function containsSecret(name: string, expression: Expression): boolean {
  if (SECRET_NAME.test(name) && isLiteralSecret(expression)) return true;
  const isText = expression.kind === 'literal' || expression.kind === 'template';
  if (isText && URL_WITH_PASSWORD.test(expression.text)) return true;
  if (expression.kind === 'object')
    return expression.entries.some(([key, value]) => containsSecret(key ?? '', value));
  // In a list of arguments, the word before a value is its name: ["--client-secret", "…"].
  const nameOf = (at: number) =>
    (expression.kind === 'tuple' && literalString(expression.parts[at - 1])) || '';
  return expression.parts.some((part, at) => containsSecret(/^-/.test(nameOf(at)) ? nameOf(at) : '', part));
}
