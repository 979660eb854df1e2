import { stripVTControlCharacters } from 'node:util';
import { describe, expect, test } from 'vitest';
import { classify } from '../../src/diagnosis/causes.ts';
import { readLog } from '../../src/diagnosis/log/read.ts';
import { error, FORMS } from './forms.ts';
import { recording, split } from './recordings.ts';

const read = (log) => readLog([Buffer.from(log)]);
const gist = async (log) =>
  (await read(log)).errors.map((found) => [found.unit, found.address, classify(found)]).sort();
const prefixed = (prefix) => (log) => log.replace(/^/gm, prefix);
const boxAs = (top, side, bottom) => (log) =>
  log.replaceAll('╷', top).replaceAll('│', side).replaceAll('╵', bottom);
const utf16 = (log) => Buffer.from(log.replaceAll('\n', '\r\n'), 'utf16le');
const inReport = (text) =>
  `Hi! It broke, and I don't think that the saved plan is stale.\n\n${text}\n\nAny idea?\n`;

const SAVED_AS = {
  'GitHub Actions or Azure DevOps': (log) =>
    prefixed('2026-01-02T03:04:05.1234567Z ')(
      `${log}Error: Terraform exited with code 1.\n##[error]Process completed with exit code 1.`,
    ),
  'gh run view': prefixed('deploy\tTerraform apply\t2026-01-02T03:04:05.1234567Z '),
  GitLab: prefixed('2026-01-02T03:04:05.123456Z 01E \x1b[0K'),
  'a Jenkins pipeline': prefixed('[2026-01-02T03:04:05.123Z] '),
  'a Jenkins console': prefixed('03:04:05  '),
  CRLF: (log) => log.replaceAll('\n', '\r\n'),
  'doubled CR': (log) => log.replaceAll('\n', '\r\r\n'),
  'UTF-8 with a mark': (log) => `\uFEFF${log}`,
  'UTF-16LE with a mark': (log) => utf16(`\uFEFF${log}`),
  'UTF-16LE': utf16,
  'UTF-16BE with a mark': (log) => utf16(`\uFEFF${log}`).swap16(),
  'UTF-16BE': (log) => utf16(log).swap16(),
  'code page 437 in UTF-16': (log) => utf16(boxAs('Γò╖', 'Γöé', 'Γò╡')(log)),
  'code page 850': boxAs('ÔòÀ', 'Ôöé', 'ÔòÁ'),
  'code page 1252': boxAs('â•·', 'â”‚', 'â•µ'),
  'escapes lost': (log) => log.replaceAll('\x1b', ''),
  'escapes replaced': (log) => log.replaceAll('\x1b', '\uFFFD'),
  'a Markdown quote': (log) => inReport(prefixed('> ')(log)),
  'a Markdown fence': (log) => inReport(`\`\`\`console\n${log}\`\`\``),
  'an indented block': (log) => `It broke:\n\n${prefixed('    ')(log)}`,
};

describe.each([
  'terraform-1.15-faults.log',
  'terraform-1.15-plain.log',
  'terraform-1.15-json.log',
  'terragrunt-1.0.log',
])('%s', (name) => {
  test.each(Object.entries(SAVED_AS))('reads the same from %s', async (_, save) => {
    const original = await read(recording(name));
    expect(original.errors.length).toBeGreaterThan(1);
    expect(await read(save(recording(name)))).toEqual(original);
  });
});

test.each(['?', '???', '\uFFFD'])('box characters may be lost to %s', async (mark) => {
  const log = recording('terraform-1.15-faults.log');
  expect(await gist(boxAs(mark, mark, mark)(log))).toEqual(await gist(log));
});

test.each([
  ['jq', (messages) => messages.map((message) => JSON.stringify(message, null, 2)).join('\n')],
  ['jq --slurp', (messages) => JSON.stringify(messages, null, 2)],
  ['jq --slurp --compact-output', (messages) => JSON.stringify(messages)],
])('-json reads the same after %s', async (_, reshape) => {
  const log = recording('terraform-1.15-json.log');
  const messages = log
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(await read(reshape(messages))).toEqual(await read(log));
});

test('each of eight real faults gets its cause', async () => {
  expect((await read(recording('terraform-1.15-faults.log'))).errors.map(classify)).toEqual([
    'aws-auth-missing',
    'kubernetes-anonymous',
    'cluster-unreachable',
    'exec-plugin',
    'kubernetes-unauthorized',
    'helm-name-in-use',
    'plan-stale',
    'state-locked',
  ]);
});

describe('Terragrunt', () => {
  const BOTH = [
    ['app', 'kubernetes_namespace_v1.app', 'kubernetes-unauthorized'],
    ['db', 'kubernetes_namespace_v1.db', 'kubernetes-forbidden'],
  ];

  test.each(['0.67', '0.85', '1.0', '1.0-plain', '1.0-json', '1.0-key-value'])(
    '%s gives each error once',
    async (name) => {
      expect(await gist(recording(`terragrunt-${name}.log`))).toEqual(BOTH);
    },
  );

  test('a single unit has no name', async () => {
    const log = await read(recording('terragrunt-1.0-single.log'));
    expect(log).toMatchObject({ tool: 'terragrunt', errors: [{ summary: 'Unauthorized' }] });
    expect(log.errors[0].unit).toBeUndefined();
  });

  test('the summary alone is enough', async () => {
    const log = recording('terragrunt-1.0.log');
    expect(await gist(log.slice(log.indexOf('Run failed')))).toEqual(BOTH);
  });

  test.each(['coloured', 'plain'])(
    'the same %s error in two units, line about, is two errors',
    async (form) => {
      const lines = FORMS[form](error('Unauthorized', 'helm_release.a')).split('\n').filter(Boolean);
      const log = lines.flatMap((line) =>
        ['a', 'b c'].map((unit) => `03:04:05.678 STDERR [${unit}] tofu: ${line}`),
      );
      expect(await gist(log.join('\n'))).toEqual(
        ['a', 'b c'].map((unit) => [unit, 'helm_release.a', 'kubernetes-unauthorized']),
      );
    },
  );
});

test("PowerShell's error record does not break a box", async () => {
  const [top, ...rest] = stripVTControlCharacters(
    FORMS.coloured(error('Unauthorized', 'helm_release.a')),
  ).split('\n');
  const record = [
    'At line:1 char:1',
    '+ terraform apply 2>&1',
    '    + CategoryInfo          : NotSpecified',
    ' ',
  ];
  const { errors } = await read([`terraform : ${top}`, ...record, ...rest].join('\r\n'));
  expect(errors).toMatchObject([error('Unauthorized', 'helm_release.a')]);
});

test.each([
  [
    'a box with no top or bottom',
    '│ Error: Unauthorized\n│ \n│   with helm_release.a,\n│ Error: Saved plan is stale',
  ],
  ['errors with no gap', 'Error: Unauthorized\nError: Saved plan is stale'],
  ['prose straight after an error', 'Error: Unauthorized\nthen I tried again:\nError: Saved plan is stale'],
  ['code spans', '`Error: Unauthorized`\nand\n```Error: Saved plan is stale```'],
])('a careless paste: %s', async (_, text) => {
  expect((await read(inReport(text))).errors.map(classify)).toEqual([
    'kubernetes-unauthorized',
    'plan-stale',
  ]);
});

test('debug lines and warnings are not failures', async () => {
  const log =
    '2026-01-02T03:04:05.678Z [DEBUG] Error: Unauthorized\n  | Error: Unauthorized\n\nWarning: Unauthorized\n';
  expect(await gist(log)).toEqual([]);
});

test('UTF-16 with CRLF may arrive a byte at a time', async () => {
  const bytes = utf16(recording('terraform-1.15-plain.log'));
  expect(await readLog(split(bytes, [...bytes.keys()]))).toEqual(
    await read(recording('terraform-1.15-plain.log')),
  );
});

test('too many different errors are refused', async () => {
  const log = Array.from({ length: 10_001 }, (_, index) => `Error: ${index}\n`).join('\n');
  await expect(read(log)).rejects.toThrow('more than 10,000 different errors');
});

test('so are fewer errors that are too long together', async () => {
  const log = Array.from({ length: 2200 }, (_, index) => `Error: ${index}\n\n${'x'.repeat(16_000)}\n`);
  await expect(read(log.join('\n'))).rejects.toThrow('32 MiB of them');
});
