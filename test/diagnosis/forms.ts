import { OutputParser } from '../../src/terraform/output/parser.ts';

/** Ways to print one error, modelled on the recordings in fixtures/logs. */
export const FORMS = {
  plain: (error) => `\nError: ${error.summary}\n\n${body(error, Infinity).join('\n')}\n`,
  wrapped: (error) =>
    `\n${wrap(`Error: ${error.summary}`, 78).join('\n')}\n\n${body(error, 78).join('\n')}\n`,
  coloured: (error) =>
    box([`\x1b[1m\x1b[31mError: \x1b[0m\x1b[0m\x1b[1m${error.summary}\x1b[0m`, '', ...body(error, 76)]),
  'coloured and wrapped': (error) => box([...wrap(`Error: ${error.summary}`, 76), '', ...body(error, 76)]),
  json: ({ summary, detail, address }) =>
    `${JSON.stringify({
      '@level': 'error',
      '@message': `Error: ${summary}`,
      diagnostic: { severity: 'error', summary, detail, address: address ?? undefined },
      type: 'diagnostic',
    })}\n`,
};

export function parse(...chunks) {
  const diagnostics = [];
  const progress = [];
  const parser = new OutputParser({
    diagnostic: (diagnostic) => diagnostics.push(diagnostic),
    progress: (step) => progress.push(step),
  });
  for (const chunk of chunks) parser.write(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
  parser.end();
  return { diagnostics, progress };
}

export function error(summary, address = null, detail = '') {
  return { severity: 'error', summary, detail, address };
}

function body({ address, detail }, width) {
  const place = [
    `  with ${address},`,
    '  on main.tf line 7, in resource "a" "b":',
    '   7: resource "a" "b" {',
    '',
  ];
  return [
    ...(address ? place : []),
    ...(detail ? detail.split('\n').flatMap((line) => wrap(line, width)) : []),
  ];
}

function box(lines) {
  const inner = lines.map((line) => `\x1b[31m│\x1b[0m \x1b[0m${line}\n`).join('');
  return `\x1b[31m╷\x1b[0m\x1b[0m\n${inner}\x1b[31m╵\x1b[0m\x1b[0m\n`;
}

function wrap(text, width) {
  const lines = [];
  for (const word of text.split(' ')) {
    if (lines.length > 0 && lines.at(-1).length + 1 + word.length <= width)
      lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}
