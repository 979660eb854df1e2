import { groupBy } from '../base/groups.ts';
import { redact } from '../base/redact.ts';
import { printable, type Styles } from '../base/reporter.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import type { Step } from './advice/commands.ts';
import type { Fact, Finding } from './findings.ts';

const WIDTH = 80 - 'tfauth: '.length;
const MAX_VALUES = 5;
const MAX_VALUE_LENGTH = 600;
const NO_COLOUR = { bold: String, dim: String, cyan: String };

/**
 * A block that fits 80 columns behind the `tfauth: ` prefix, but for commands and names, which are never
 * broken.
 */
export function renderFinding(finding: Finding, palette: Styles = NO_COLOUR): string {
  const places = [...new Set(finding.diagnostics.map(placeOf))].filter(Boolean);
  const facts = shorten([...places.map((place): Fact => ['failed', place]), ...finding.facts]);
  const column = Math.max(0, ...facts.map(([label]) => label.length)) + 2;
  return [
    ...wrap(`${finding.headline} (${finding.cause})`, WIDTH).map((line) => palette.bold(line)),
    ...facts.flatMap(([label, value]) =>
      wrap(value, WIDTH - 2 - column).map(
        (line, index) => `  ${palette.dim((index === 0 ? label : '').padEnd(column))}${line}`,
      ),
    ),
    '',
    ...finding.steps.flatMap((step) => [
      ...wrap(sentence(step), WIDTH - 2).map((line) => `  ${line}`),
      ...code(step).map((line) => `    ${palette.cyan(line)}`),
    ]),
  ].join('\n');
}

/** The advice alone, not wrapped, for JSON. */
export function adviceText({ headline, steps }: Finding): string {
  const lines = steps.flatMap((step) => [safe(sentence(step)), ...code(step).map((line) => `  ${line}`)]);
  return [`${safe(headline)}.`, ...lines].join('\n');
}

function sentence({ text, guess }: Step): string {
  return guess ? `A guess: ${text.replace(/^[A-Z](?=[a-z ])/, (letter) => letter.toLowerCase())}` : text;
}

function code({ commands = [], snippet }: Step): string[] {
  return [...commands, ...(snippet?.split('\n') ?? [])].map(safe);
}

function placeOf({ unit, address, file, line }: Diagnostic): string {
  const source = file === undefined || line === 0 ? '' : `${file}:${line}`;
  return [unit && `[${unit}]`, address, address && source ? `(${source})` : source].filter(Boolean).join(' ');
}

/** Shows only a few values for each label, because an expired token can fail hundreds of resources at once. */
function shorten(facts: readonly Fact[]): Fact[] {
  const clip = (text: string) =>
    text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
  return [...groupBy(facts, ([label]) => label)].flatMap(([label, group]) => {
    const values = group.map(([, value]) => clip(safe(value)));
    const more = `and ${values.length - MAX_VALUES + 1} more`;
    const shown = values.length > MAX_VALUES ? [...values.slice(0, MAX_VALUES - 1), more] : values;
    return shown.map((value, index): Fact => [index === 0 ? label : '', value]);
  });
}

export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of safe(text).split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width)
      lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

export function safe(text: string): string {
  return printable(redact(text)).replace(/[\n\t]/g, ' ');
}
