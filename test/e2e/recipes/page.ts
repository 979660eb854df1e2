import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT } from '../../lab/paths.ts';

/** The YAML under a heading of docs/ci.md. */
export function recipeText(heading: string): string {
  const page = readFileSync(join(ROOT, 'docs/ci.md'), 'utf8');
  const text = new RegExp(`^#+ ${heading}\\n.*?^\`\`\`yaml\\n(.*?)^\`\`\``, 'ms').exec(page)?.[1];
  if (!text) throw new Error(`docs/ci.md has no recipe under "${heading}"`);
  return text;
}

/** A recipe, with values in the place of its placeholders. */
export function recipe(heading: string, values: Readonly<Record<string, string>>) {
  const fill = (text: string, [placeholder, value]: [string, string]) => text.replaceAll(placeholder, value);
  return parse(Object.entries(values).reduce(fill, recipeText(heading)));
}
