import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { needsOwnProcess } from '../../../src/terragrunt/worker/caller.ts';

const WORKERS = { PATH: '/bin', HOME: '/home/ci', NODE_EXTRA_CA_CERTS: '/ca.pem' };
const needs = (env: Record<string, string | undefined>, ...args: string[]) =>
  needsOwnProcess({ args: ['plan', ...args], env: { ...WORKERS, ...env } }, WORKERS, '.');

test("a unit's inputs and keys are no reason for a process of its own", () => {
  expect(needs({ TF_VAR_mounts: '["/proc/sys"]', AWS_ACCESS_KEY_ID: 'other' }, '-out=plan')).toBe(false);
});

test.for([
  { NODE_EXTRA_CA_CERTS: undefined },
  { NODE_OPTIONS: '--use-openssl-ca' },
  { TMPDIR: '/other' },
  { HOME: undefined },
  { RES_OPTIONS: 'ndots:1' },
  { TF_CLI_ARGS_plan: '-var-file=/dev/fd/63' },
  { AWS_CONFIG_FILE: '/dev/stdin' },
  { TFAUTH_AWS_ROLE: 'arn:aws:iam::111122223333:role/deploy' },
])('%o needs a process of its own', (env) => {
  expect(needs(env)).toBe(true);
});

test('so does an argument that names a descriptor', () => {
  expect(needs({}, '-out=/dev/stdout')).toBe(true);
});

test("so does an assertion's file that the stack does not keep fresh", () => {
  const folder = mkdtempSync(join(tmpdir(), 'tfauth-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const withFile = (name: string) => {
    writeFileSync(join(folder, name), 'assertion');
    return needs({
      ACTIONS_ID_TOKEN_REQUEST_URL: 'http://127.0.0.1',
      AWS_WEB_IDENTITY_TOKEN_FILE: join(folder, name),
    });
  };

  expect([withFile('token'), withFile('assertion-aws')]).toEqual([true, false]);
  const env = {
    ...WORKERS,
    ACTIONS_ID_TOKEN_REQUEST_URL: 'http://127.0.0.1',
    AWS_WEB_IDENTITY_TOKEN_FILE: 'token',
  };
  expect(needsOwnProcess({ args: [`-chdir=${folder}`, 'plan'], env }, WORKERS, '.')).toBe(true);
});
