import { describe, expect, test, vi } from 'vitest';
import { classify } from '../../../src/diagnosis/causes.ts';
import { OutputParser, startsError } from '../../../src/terraform/output/parser.ts';
import { error, FORMS, parse } from '../../diagnosis/forms.ts';
import { recording } from '../../diagnosis/recordings.ts';

const KEYED = 'kubernetes_namespace_v1.apps["a: \\"b\\" é"]';

describe.each([
  'terraform-1.15-colour.log',
  'terraform-1.15-plain.log',
  'terraform-1.15-json.log',
  'terraform-1.5-plain.log',
  'tofu-1.11-colour.log',
])('%s', (name) => {
  const { diagnostics, progress } = parse(recording(name));

  test('gives its four errors, and none from the diff or the provisioner', () => {
    expect(diagnostics.map((found) => [found.line, found.address, classify(found)]).sort()).toEqual([
      [30, KEYED, 'kubernetes-unauthorized'],
      [35, 'kubernetes_config_map_v1.settings', 'kubernetes-forbidden'],
      [40, 'helm_release.metrics', 'kubernetes-unauthorized'],
      [47, 'null_resource.noisy', 'other'],
    ]);
  });

  test('gives five starts and one completion', () => {
    expect(progress).toHaveLength(6);
    expect(progress).toContainEqual({ address: KEYED, action: 'create', stage: 'started' });
    expect(progress).toContainEqual({
      address: 'null_resource.quiet',
      action: 'create',
      stage: 'completed',
      id: expect.stringMatching(/^\d+$/),
    });
  });
});

test.each(['colour', 'plain', 'json'])('a wrapped detail is joined again in %s output', (form) => {
  expect(parse(recording(`terraform-1.15-${form}.log`)).diagnostics).toContainEqual({
    ...error('installation failed', 'helm_release.metrics'),
    detail: 'Kubernetes cluster unreachable: the server has asked for the client to provide credentials',
    file: 'main.tf',
    line: 40,
  });
});

test('0.13 names only the block, and the address is marked as partial', () => {
  const { diagnostics } = parse(recording('terraform-0.13-colour.log'));
  expect(diagnostics.map((found) => [found.address, found.addressIsPartial, classify(found)])).toEqual([
    [null, undefined, 'other'],
    ['kubernetes_namespace_v1.apps', true, 'kubernetes-unauthorized'],
    ['kubernetes_config_map_v1.settings', true, 'kubernetes-forbidden'],
    ['helm_release.metrics', true, 'kubernetes-unauthorized'],
  ]);
});

test.each([
  ['Error releasing the state lock!\n\nError message: timeout\n', 'state-locked'],
  ['Failed to save state: access denied\n', 'state-not-saved'],
])('an error with no header is still one: %j', (text, cause) => {
  expect(parse(text).diagnostics.map(classify)).toEqual([cause]);
});

test("a failure to save state is not taken for a provisioner's output", () => {
  const text = `${recording('terraform-1.15-plain.log')}\nError: Failed to save state\n`;
  expect(parse(text).diagnostics.map(classify).at(-1)).toBe('state-not-saved');
});

test('a detail that wraps just before "Error:" stays one diagnostic', () => {
  const detail = `${'word '.repeat(14)}server. Error: Unauthorized`;
  const text = FORMS.wrapped(error('Invalid credentials', null, detail));
  expect(text).toContain('\nError: Unauthorized');
  expect(parse(text).diagnostics).toEqual([error('Invalid credentials', null, detail)]);
});

test('the values under a snippet are not part of the detail', () => {
  const text =
    '╷\n│ Warning: Odd\n│ \n│   on a.tf line 2, in locals:\n│    2: a = b\n│     ├────\n│     │ b is "Unauthorized"\n│ \n│ Text.\n╵\n';
  expect(parse(text).diagnostics).toEqual([
    { severity: 'warning', summary: 'Odd', detail: 'Text.', address: null, file: 'a.tf', line: 2 },
  ]);
});

test.each([
  ['a provisioner', 'a.b (local-exec): │ Error: Unauthorized\na.b (local-exec): c.d: Creating...\n'],
  ['a provisioner that echoes a heredoc', 'a.b (local-exec): text = <<EOT\na.b (local-exec): EOT\n'],
  ['a diff', '      + script = <<-EOT\n            Error: Unauthorized\n        EOT\n'],
  ['an output', 'Outputs:\n\nlog = <<EOT\nError: Unauthorized\na.b: Creating...\nEOT\n'],
  ['TF_LOG', '2026-01-02T03:04:05.678Z [ERROR] vertex "a.b" error: Unauthorized\n  | Error: Unauthorized\n'],
  ['TF_LOG=json', '{"@level":"error","@message":"vertex error: Unauthorized","@module":"provider"}\n'],
])('what %s prints is neither an error nor progress', (_, text) => {
  expect(parse(text)).toEqual({ diagnostics: [], progress: [] });
  expect(parse(text, '\nError: Real\n').diagnostics).toEqual([error('Real')]);
});

test.each([
  ['\nInterrupt received.\nPlease wait for Terraform to exit or data loss may occur.\n', 1],
  ['{"@level":"info","@message":"\\nInterrupt received.\\nPlease wait","type":"log"}\n', 1],
  ['a.b (local-exec): Interrupt received.\n', 0],
])('reports an interrupt in %j %d times', (text, times) => {
  const interrupt = vi.fn();
  new OutputParser({ interrupt }).write(Buffer.from(`first\n${text}`));
  expect(interrupt).toHaveBeenCalledTimes(times);
});

test.each([
  ['a.b: Modifying... [id=x]', 'a.b', 'update', 'started'],
  ['a.b[0]: Modifications complete after 1s [id=x]', 'a.b[0]', 'update', 'completed'],
  ['a.b (deposed object 1a2b): Destroying... [id=x]', 'a.b', 'delete', 'started'],
  ['module.m["x"].a.b: Destruction complete after 0s', 'module.m["x"].a.b', 'delete', 'completed'],
  ['data.a.b: Read complete after 0s', 'data.a.b', 'read', 'completed'],
  ['a.b["x: Creating..."]: Refreshing state... [id=y]', 'a.b["x: Creating..."]', 'refresh', 'started'],
  ['a.b: Importing from ID "x"...', 'a.b', 'import', 'started'],
  ['ephemeral.a.b: Opening...', 'ephemeral.a.b', 'read', 'started'],
  [
    '{"type":"ephemeral_op_start","@message":"ephemeral.a.b: Opening...","hook":{}}',
    'ephemeral.a.b',
    'read',
    'started',
  ],
  ['{"type":"refresh_complete","hook":{"resource":{"addr":"a.b"}}}', 'a.b', 'refresh', 'completed'],
])('progress: %s', (line, address, action, stage) => {
  expect(parse(`first\n${line}\r\n`).progress).toEqual([
    { address, action, stage, id: /\[id=(\w)\]$/.exec(line)?.[1] },
  ]);
});

test('a box is reported at its last line, before the stream ends', () => {
  const seen = [];
  new OutputParser({ diagnostic: (found) => seen.push(found) }).write(
    Buffer.from(FORMS.coloured(error('A'))),
  );
  expect(seen).toEqual([error('A')]);
});

test('a huge error keeps its root cause and its address, and little else', () => {
  const huge = error(`${'x'.repeat(900_000)}: Unauthorized`, 'kubectl_manifest.a', 'more\n'.repeat(50_000));
  const [found] = parse(FORMS.plain(huge)).diagnostics;
  expect([classify(found), found.address]).toEqual(['kubernetes-unauthorized', 'kubectl_manifest.a']);
  expect(JSON.stringify(found).length).toBeLessThan(150_000);
});

test('a JSON error past the line limit still counts, and reading goes on', () => {
  const { diagnostics } = parse(
    FORMS.json(error('Big', null, 'x'.repeat(2 ** 21))),
    FORMS.json(error('Unauthorized')),
  );
  expect(diagnostics.map(classify)).toEqual(['other', 'kubernetes-unauthorized']);
});

test.each([
  ['\x1b[31m╷\x1b[0m\x1b[0m', true],
  ['\x1b[1m\x1b[31mError: \x1b[0mUnauthorized', true],
  ['Error: Unauthorized\r', true],
  ['│ Warning: Deprecated', false],
  ['2026-01-02T03:04:05.678Z [ERROR] Error: x', false],
  ['', false],
])('startsError(%j) is %s', (line, expected) => {
  expect(startsError(line)).toBe(expected);
});
