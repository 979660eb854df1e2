import { type Body, type Expression, literalString } from '../terraform/hcl/syntax.ts';

const SECRET_NAME = /(token|password|secret|secret_access_key|client_key|private_key)$/i;
const URL_WITH_PASSWORD = /:\/\/[^/\s:@$]+:[^/\s@$]+@/;
/** Their string arguments are paths and patterns. */
const READERS = /^(file|filebase64|templatefile|pathexpand|abspath|fileexists|can|regex)$/;
/** Their result is one of their arguments, or made of them. */
const CHOOSERS =
  /^(try|coalesce|coalescelist|concat|one|element|(non)?sensitive|tostring|trimspace|chomp|base64decode)$/;
/** Shorter literals elsewhere are keys, separators and formats. */
const SHORTEST_SECRET = 20;

/** Whether an expression that gives a secret has it written out. Terraform prints source in its errors. */
export function spellsOutSecret(expression: Expression, isResult = true): boolean {
  const within = (parts: readonly Expression[], result: boolean) =>
    parts.some((part) => spellsOutSecret(part, result));
  switch (expression.kind) {
    case 'literal':
      return (literalString(expression)?.length ?? 0) >= (isResult ? 1 : SHORTEST_SECRET);
    case 'reference':
      return false;
    case 'conditional':
      return within(expression.parts.slice(1), isResult);
    case 'template':
      return (
        !/^"(\$\{|[.~]?\/)/.test(expression.text) &&
        /[\w+=-]{20}/.test(expression.text.replace(/\$\{.*?\}/g, ' '))
      );
    case 'call':
      if (expression.name === 'lookup') return within(expression.parts.toSpliced(1, 1), isResult);
      return (
        !READERS.test(expression.name) && within(expression.parts, isResult && CHOOSERS.test(expression.name))
      );
    default:
      return within(expression.parts, isResult && expression.kind === 'tuple');
  }
}

/** Whether any argument or key that is named like a secret has one written out. */
export function hidesSecret(name: string, expression: Expression): boolean {
  if (SECRET_NAME.test(name) && spellsOutSecret(expression)) return true;
  if (expression.kind === 'literal') return URL_WITH_PASSWORD.test(expression.text);
  if (expression.kind === 'object')
    return expression.entries.some(([key, value]) => hidesSecret(key ?? '', value));
  // In a list of arguments, the word before a value is its name: ["--client-secret", "…"].
  const nameOf = (at: number) =>
    (expression.kind === 'tuple' && literalString(expression.parts[at - 1])) || '';
  return expression.parts.some((part, at) => hidesSecret(/^-/.test(nameOf(at)) ? nameOf(at) : '', part));
}

export function bodyHidesSecret(body: Body, except: readonly string[] = []): boolean {
  return body.names.some((name) => {
    if (except.includes(name)) return false;
    const attribute = body.attribute(name);
    return attribute
      ? hidesSecret(name, attribute)
      : body.blocks(name).some((block) => bodyHidesSecret(block.body));
  });
}
