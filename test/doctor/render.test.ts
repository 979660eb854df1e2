import { expect, test } from 'vitest';
import { reportAsJson, reportAsText } from '../../src/doctor/render.ts';

const PLAIN = { bold: String, dim: String, cyan: String };
const ROW = {
  name: 'helm',
  alias: 'prod',
  unit: null,
  module: null,
  file: 'main.tf',
  line: 3,
  protection: 'retry',
  reason: 'live credentials are off',
  principal: 'ci',
  accepted: true,
  authentication: 'EKS token',
  cluster: 'accepts',
  host: 'https://user:hunter2@cluster.example',
  notes: [],
};
const report = (row) => ({ rows: [{ ...ROW, ...row }], uses: [], findings: [], unknown: [], overrides: [] });

test('a row says how a block logs in, how it is protected and as whom it is accepted', () => {
  expect(reportAsText(report({}), false, PLAIN).split('\n')).toEqual([
    'PROVIDER   FILE       LOGIN      PROTECTION  CLUSTER',
    'helm.prod  main.tf:3  EKS token  retry       accepts',
    '  as ci',
    '  not live: live credentials are off',
  ]);
});

test('a unit has a heading, unless it is the folder itself', () => {
  expect(reportAsText(report({ unit: 'app' }), false, PLAIN)).toContain('\n[app]\n');
  expect(reportAsText(report({ unit: '.' }), false, PLAIN)).not.toContain('[.]');
});

test('a long path moves below its row, so that the table fits 80 columns', () => {
  const file = '.terraform/modules/platform/modules/addons/providers.tf';
  const lines = reportAsText(report({ file }), false, PLAIN).split('\n');
  expect(lines).toContain(`  in ${file}:3`);
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
});

test('neither form shows a secret or an escape', () => {
  expect(reportAsJson(report({}), false)).not.toContain('hunter2');
  expect(reportAsText(report({ principal: '\x1b[2Jci' }), false, PLAIN)).not.toContain('\x1b');
});
