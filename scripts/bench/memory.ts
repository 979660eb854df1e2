import { randomBytes } from 'node:crypto';
import { appendFileSync, rmSync } from 'node:fs';
import { zipSync } from 'fflate';
import { MAX_LOG_BYTES } from '../../src/diagnosis/log/lines.ts';
import { MAX_ERROR_LENGTH, MAX_ERRORS } from '../../src/diagnosis/log/read.ts';
import { MAX_SOURCE_BYTES } from '../../src/terraform/config/files.ts';
import { MAX_EXPRESSION_LENGTH } from '../../src/terraform/hcl/tree.ts';
import { MAX_PLAN_BYTES, MAX_STATE_VALUES } from '../../src/terraform/plan/archive.ts';
import type { Lab } from '../../test/lab/lab.ts';
import type { Row } from './measure.ts';
import { repeated, type Usage, usageOf, withStandIn } from './usage.ts';

const LIMIT = 1000;
const MIB = 1024 * 1024;

/** One character beyond Latin-1 doubles the memory that a whole text takes. */
const WIDE = '# ☸\n';
const provider = (host = '"https://127.0.0.1:1"') =>
  `provider "kubernetes" {\n  host = ${host}\n  token = var.token\n}\n`;
const aliased = (at: number) => provider(`"https://127.0.0.1:1"\n  alias = "a${at}"`);
const resource = (at: number) => `resource "kubernetes_config_map_v1" "part_${at}" {
  metadata {
    name   = "part-${at}"
    labels = { cluster = var.cluster_name, endpoint = md5(local.host) }
  }
}
`;
const resources = (bytes: number) => WIDE + repeated(bytes / resource(999_999).length, resource);
/** The most syntax that so much text can hold. */
const densest = (bytes: number) => `[${'a,'.repeat(bytes / 2 - 20)}]`;
const nested = (depth: number, middle: string) => '[\n'.repeat(depth) + middle + ']\n'.repeat(depth);
const jsonFile = (count: number, body: (at: number) => unknown) =>
  JSON.stringify({
    provider: { kubernetes: { host: 'https://☸', token: `\${var.token}` } },
    resource: { a: Object.fromEntries(Array.from({ length: count }, (_, at) => [`r${at}`, body(at)])) },
  });

type Files = Record<string, string | Uint8Array>;
/** An input, and whether it is inside the limits. */
type Case<Input> = readonly [name: string, isInside: boolean, make: Input];

const CONFIGURATIONS: readonly Case<() => Files>[] = [
  ['one 30 MiB file', true, () => ({ 'main.tf': provider() + resources(30 * MIB) })],
  ['one file at the limit', true, () => ({ 'main.tf': provider() + resources(MAX_SOURCE_BYTES - MIB) })],
  [
    'files at the limit, and the largest expression',
    true,
    () => ({
      'main.tf': provider(densest(0.8 * MAX_EXPRESSION_LENGTH)),
      ...Object.fromEntries(
        Array.from({ length: 95 }, (_, at) => [`${at}.tf`, `# ${at}\n${resources(MIB)}`]),
      ),
    }),
  ],
  [
    'a 16 MiB heredoc that is read',
    true,
    () => ({ 'main.tf': provider(`<<E\n${`${'☸x'.repeat(32)}\n`.repeat(130_000)}E`) }),
  ],
  ['the deepest nesting', true, () => ({ 'main.tf': provider(nested(250, `"${'☸'.repeat(50_000)}"`)) })],
  [
    'a `.tf.json` file of 2.4 million values',
    true,
    () => ({
      'main.tf.json': jsonFile(100_000, (at) => ({
        list: Array.from({ length: 11 }, (_, key) => ({ [`k${at}_${key}`]: '' })),
      })),
    }),
  ],
  [
    '220 aliases that may each use any of 220 aws providers',
    true,
    () => ({
      'main.tf': repeated(
        220,
        (at) => `${aliased(at)}provider "aws" {\n  alias = "a${at}"\n  profile = "a${at}"\n}\n`,
      ),
    }),
  ],
  ['15,000 aliases', true, () => ({ 'main.tf': repeated(15_000, aliased) })],
  [
    'millions of blocks',
    false,
    () => ({ 'main.tf': WIDE + provider() + 'a {}\n'.repeat(MAX_SOURCE_BYTES / 5 - 100) }),
  ],
  [
    'many dense expressions',
    false,
    () => ({
      'main.tf':
        resources(90 * MIB) + repeated(50, (at) => provider(`${densest(100_000)}\nalias = "a${at}"`)),
    }),
  ],
  [
    'a string of 2.5 million escapes',
    false,
    () => ({
      'main.tf.json': JSON.stringify({ provider: { kubernetes: { token: `☸${'\n'.repeat(2_500_000)}` } } }),
    }),
  ],
  ['nesting without end', false, () => ({ 'main.tf': provider(nested(20_000_000, '')) })],
  [
    '30 million JSON values',
    false,
    () => ({ 'main.tf.json': jsonFile(1, () => ({ list: Array(30_000_000).fill({}) })) }),
  ],
];

export async function configurationMemory(lab: Lab): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [name, isInside, make] of CONFIGURATIONS) {
    const project = await withStandIn(lab, make());
    const usage = await usageOf(project, 'plan');
    rows.push(row(`\`plan\` with ${name}`, usage, isInside, Number(usage.stdout) > 0));
    rmSync(project.dir, { recursive: true });
  }
  return rows;
}

/** A helm provider makes tfauth read the state in a plan. */
const HELM = 'provider "helm" {\n  kubernetes = { host = "https://127.0.0.1:1", token = var.token }\n}\n';
const stateOf = (count: number, attributes: (at: number) => unknown) => {
  const instances = Array.from({ length: count }, (_, at) => ({ index_key: at, attributes: attributes(at) }));
  return JSON.stringify({ resources: [{ mode: 'managed', type: 'a', name: '☸', provider: 'a', instances }] });
};

const PLANS: readonly Case<() => Files>[] = [
  ['data that does not compress', true, () => ({ tfplan: randomBytes(MAX_PLAN_BYTES - MIB) })],
  [
    'a state of long texts',
    true,
    () => ({ tfstate: stateOf(126, () => `☸${randomBytes(MIB / 2).toString('hex')}`) }),
  ],
  [
    'a state of the most values',
    true,
    () => ({ tfstate: stateOf(MAX_STATE_VALUES / 4 - 10, (at) => ({ [`k${at}`]: `☸${'x'.repeat(200)}` })) }),
  ],
  [
    'the largest configuration',
    true,
    () => ({
      'tfconfig/m-/main.tf': HELM + resources(MAX_SOURCE_BYTES - MIB),
      tfstate: stateOf(30, () => 'x'.repeat(MIB)),
    }),
  ],
  ['more than the limit', false, () => ({ tfplan: new Uint8Array(4 * MAX_PLAN_BYTES) })],
];

export async function planMemory(lab: Lab): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [name, isInside, make] of PLANS) {
    const members = {
      tfplan: '',
      'tfconfig/modules.json': '[{"Key":"","Dir":"."}]',
      'tfconfig/m-/main.tf': HELM,
      ...make(),
    };
    const bytes = Object.entries(members).map(([member, content]) => [member, Buffer.from(content)]);
    const project = await withStandIn(lab, {
      'main.tf': HELM,
      tfplan: zipSync(Object.fromEntries(bytes), { level: 1 }),
    });
    const usage = await usageOf(project, 'apply', 'tfplan');
    rows.push(row(`\`apply\` of a plan with ${name}`, usage, isInside, usage.stdout === 'copy\n'));
    rmSync(project.dir, { recursive: true });
  }
  return rows;
}

const error = (at: number, length: number) => `Error: Unauthorized ${at}\n\n☸${'x'.repeat(length)}\n\n`;
const DEBUG_LINE = `2026-01-02T03:04:05.678Z [DEBUG] ☸${'x'.repeat(100_000)}\n`;

/** Each log is 10,000 pieces. */
const LOGS: readonly Case<(at: number) => string>[] = [
  ['1 GB with the most errors', true, (at) => error(at, MAX_ERROR_LENGTH / MAX_ERRORS - 200) + DEBUG_LINE],
  [
    '1 GB with 1,000 errors that never end',
    true,
    (at) =>
      `[unit-${at % 1000}] ${at < 1000 ? 'Error: Unauthorized' : 'and one more line of it'}\n${DEBUG_LINE}`,
  ],
  ['10,000 long errors', false, (at) => error(at, MAX_LOG_BYTES / MAX_ERRORS - 200)],
];

export async function logMemory(lab: Lab): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [name, isInside, piece] of LOGS) {
    const project = await withStandIn(lab, {});
    for (let at = 0; at < MAX_ERRORS; at++) appendFileSync(project.path('log'), piece(at));
    const usage = await usageOf(project, 'explain', '--json', 'log');
    rows.push(row(`\`explain\` of ${name}`, usage, isInside, usage.stdout.includes('"cause"')));
    rmSync(project.dir, { recursive: true });
  }
  return rows;
}

/** Inside the limits the work must be done in silence. Beyond them, one line must say why it is not. */
function row(work: string, { megabytes, stderr }: Usage, isInside: boolean, isDone: boolean): Row {
  const isRight = isInside ? isDone && stderr === '' : !isDone && /^tfauth: .*\n$/.test(stderr);
  return {
    work: `Peak memory for ${work}`,
    figure: `${megabytes} MB`,
    goal: `${LIMIT} MB`,
    isMet: megabytes < LIMIT && isRight,
    basis: isRight
      ? isInside
        ? 'inside the limits'
        : 'beyond a limit, and says so'
      : `WRONG: ${stderr.trim()}`,
  };
}
