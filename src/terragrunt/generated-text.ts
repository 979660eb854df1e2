import { type Expression, literalString } from '../terraform/hcl/syntax.ts';

const HEREDOC = /^\(<<-?(\w+)\r?\n(.*\n)\s*\1\s*\)$/s;
const INTERPOLATION = String.raw`(?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*\}`;

/** The contents of a `generate` block, with a stand-in for each value that Terragrunt fills in. */
export function generatedText(contents: Expression | undefined): string | undefined {
  const template = HEREDOC.exec(contents?.text ?? '')?.[2];
  if (template === undefined) return literalString(contents);
  // A directive, or a value on a line of its own, may add or remove any argument.
  if (new RegExp(String.raw`(?<!%)%\{|^\s*${INTERPOLATION}\s*$`, 'm').test(template)) return undefined;
  return template
    .replace(new RegExp(`"${INTERPOLATION}"`, 'g'), 'var.from_terragrunt')
    .replace(new RegExp(INTERPOLATION, 'g'), 'from_terragrunt')
    .replace(/([$%])\1\{/g, '$1{');
}
