import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { missingProgramOf, withStandIns } from '../../../src/live/stand-ins/path.ts';
import { findProgram } from '../../../src/terraform/process/binary.ts';

/** An environment whose PATH has only these programs. `findProgram` tidies a path as Go does. */
function setUp(programs = [], text = '') {
  const scratch = new TempFolder();
  onTestFinished(scratch.remove);
  for (const name of programs)
    writeFileSync(scratch.path(name), '#!/bin/sh\necho real "$@"', { mode: 0o700 });
  const sources = { modules: [{ key: '', folder: '.', files: [{ name: 'main.tf', text }] }], lockFile: '' };
  const bin = dirname(scratch.path('any'));
  return { bin, env: withStandIns({ PATH: bin }, sources, scratch) };
}
const GET_TOKEN = ['aws', '--region', 'a', 'eks', 'get-token'];

test('a stand-in is hidden from a shell, and does not count as installed', () => {
  const { env } = setUp();
  expect(findProgram('aws', env)).toBeDefined();
  expect(spawnSync('/bin/sh', ['-c', 'command -v aws'], { env }).status).not.toBe(0);
  expect(missingProgramOf(GET_TOKEN, env)).toBe('aws');
});

test('there is none for an installed program, another command, or a path', () => {
  expect(missingProgramOf(GET_TOKEN, setUp(['aws']).env)).toBeUndefined();
  for (const line of ['aws sts get-caller-identity', '/opt/aws eks get-token', 'constructor'])
    expect(missingProgramOf(line.split(' '), setUp().env)).toBeUndefined();
});

test('a program that is later on the PATH is run in its place', () => {
  const { env } = setUp();
  const PATH = `${env.PATH}:${setUp(['aws']).bin}`;
  expect(spawnSync(findProgram('aws', env), ['a b'], { env: { PATH } }).stdout.toString()).toBe('real a b\n');
});

test('eksctl in a provisioner finds no authenticator that the configuration does not name', () => {
  const finds = (...given) => Boolean(findProgram('aws-iam-authenticator', setUp(...given).env));
  expect(finds(['eksctl'], 'local-exec')).toBe(false);
  expect([
    finds([], 'local-exec'),
    finds(['eksctl']),
    finds(['eksctl'], 'local-exec aws-iam-authenticator'),
  ]).toEqual([true, true, true]);
});
