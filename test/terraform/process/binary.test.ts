import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { entryPoint } from '../../../src/base/assets.ts';
import { findProgram, locateBinary, withPathPrefix } from '../../../src/terraform/process/binary.ts';
import { loopGuard } from '../../../src/terraform/process/loop-guard.ts';
import { parseVersion } from '../../../src/terraform/version.ts';
import { scratchFolder } from '../../scratch.ts';

const DEFAULTS = ['terraform', 'tofu'];
const fileName = (name: string) => (process.platform === 'win32' ? `${name}.EXE` : name);
const pathOf = (...programs: string[]) => ({ PATH: programs.map(dirname).join(delimiter) });

function program(name: string): string {
  const path = join(scratchFolder(), fileName(name));
  writeFileSync(path, '', { mode: 0o755 });
  return path;
}

test('terraform comes before tofu, and a choice before both', () => {
  const [tofu, terraform] = [program('tofu'), program('terraform')];
  expect(locateBinary(undefined, DEFAULTS, pathOf(tofu, terraform))).toBe(terraform);
  expect(locateBinary(undefined, DEFAULTS, pathOf(tofu))).toBe(tofu);
  expect(locateBinary('tofu', DEFAULTS, pathOf(terraform, tofu))).toBe(tofu);
  expect(locateBinary(tofu, DEFAULTS, {})).toBe(tofu);
});

test('a folder of that name, and tfauth itself, are passed over', () => {
  const [folder, real] = [join(scratchFolder(), fileName('terraform')), program('terraform')];
  mkdirSync(folder);
  expect(findProgram('terraform', pathOf(folder, real))).toBe(real);
  expect(findProgram(entryPoint, {})).toBeUndefined();
});

test('a missing program is named, with what to install', () => {
  expect(() => locateBinary(undefined, DEFAULTS, {})).toThrow(
    /terraform or tofu.*Install Terraform.*OpenTofu/,
  );
  expect(() => locateBinary('terragrunt', DEFAULTS, {})).toThrow('Install Terragrunt');
  expect(() => locateBinary('./missing', DEFAULTS, {})).toThrow('Point --binary');
});

/** The processes between a run and the last tfauth, above which there is another Terraform. */
const between =
  (...names: string[]) =>
  () => [
    ...names.map((name) => ({ pid: 0, name })),
    { pid: process.pid, name: 'node' },
    { pid: 0, name: 'terraform' },
  ];

test('a script that leads back to tfauth is tried only once, and named if there is nothing else', () => {
  const [script, real] = [program('terraform'), program('terraform')];
  const env = loopGuard(['apply'], pathOf(script, real)).environment(script);
  const { visited } = loopGuard(['apply', '-json'], env, between('bash', 'aws-vault'));
  expect(locateBinary(undefined, DEFAULTS, env, visited)).toBe(real);
  expect(() => locateBinary(undefined, DEFAULTS, pathOf(script), visited)).toThrow(`${script} led back`);
});

test("a provisioner's own run is no loop", () => {
  const env = loopGuard(['apply'], {}).environment('terraform');
  expect(loopGuard(['output'], env).visited).toEqual([]);
  expect(loopGuard(['-chdir=other', 'apply'], env).visited).toEqual([]);
  expect(loopGuard(['apply'], { ...env, TF_WORKSPACE: 'other' }).visited).toEqual([]);

  const provisioner = between('dash', 'terraform');
  expect(loopGuard(['apply', '-state=other'], env, provisioner).visited).toEqual([]);
  expect(loopGuard(['apply'], { ...env, TF_CLI_ARGS: '-state=other' }, provisioner).visited).toEqual([]);
  // A launcher may be named terraform too.
  expect(loopGuard(['apply'], env, provisioner).visited).toEqual(['terraform']);
});

test('a prefix adds no empty entry to the PATH, which would mean the working folder', () => {
  expect(withPathPrefix({}, 'a')).toEqual({ PATH: 'a' });
  expect(withPathPrefix({ PATH: 'b' }, 'a')).toEqual({ PATH: `a${delimiter}b` });
});

test("a version is read past a version manager's own lines", () => {
  expect(parseVersion('Installing…\nOpenTofu v1.11.5\n')).toEqual({ flavour: 'tofu', version: 1011 });
  expect(parseVersion('Terraform v0.13.7')).toEqual({ flavour: 'terraform', version: 13 });
  expect(parseVersion('terragrunt version v1.0.6')).toBeUndefined();
});
