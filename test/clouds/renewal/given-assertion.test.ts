import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/base/duration.ts';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { EXCHANGE_AUDIENCE } from '../../lab/azure/tenant.ts';
import { AUDIENCE, federatedName } from '../../lab/google/index.ts';
import { world } from '../eks/setup.ts';
import { failure, setUp as setUpGoogle } from '../gke/setup.ts';
import { job } from './setup.ts';

const [AWS, AZURE] = ['AWS_WEB_IDENTITY_TOKEN_FILE', 'AZURE_FEDERATED_TOKEN_FILE'];
const read = (path) => readFileSync(path, 'utf8');

async function setUp() {
  const current = await job();
  function write(name, text) {
    writeFileSync(join(current.cwd, name), text);
    return join(current.cwd, name);
  }
  return { ...current, write };
}

test("AWS takes the copy long after the pipeline's own file has ended, which is never written", async () => {
  const [{ aws, who }, { pipeline, write, renew, renewed }] = [await world(), await setUp()];
  const text = `\ufeff${pipeline.assertion('mine')}\r\n`;
  const { arn } = aws.addRole('deploy', { federation: pipeline, audience: 'mine' });
  const given = { ...pipeline.github, AWS_ROLE_ARN: arn, [AWS]: write('token', text) };
  const env = await renew(given);

  await renewed(env[AWS], HOUR);
  expect([await who({ env }), read(given[AWS])]).toEqual(['deploy', text]);
  await expect(who({ env: given })).rejects.toThrow('ExpiredTokenException');
  expect(await renew(env)).toEqual(env);
});

test.for([
  ['a path', 'GOOGLE_APPLICATION_CREDENTIALS', undefined],
  [
    'text, with the assertion in a JSON field',
    'GOOGLE_CREDENTIALS',
    { type: 'json', subject_token_field_name: 'value' },
  ],
])('Google credentials given as %s lead to the copy', async ([, variable, format]) => {
  const [{ google, mint, mintedAs }, { pipeline, write, renew, renewed }] = [
    await setUpGoogle(),
    await setUp(),
  ];
  google.pipelines.push(pipeline);
  const value = pipeline.assertion(AUDIENCE);
  const file = write('token', format ? JSON.stringify({ count: 1, value }) : value);
  const account = JSON.stringify(google.externalAccount({ file, format }));
  const given = { ...pipeline.github, [variable]: format ? account : write('account.json', account) };
  const env = await renew(given);

  await renewed(JSON.parse(format ? env[variable] : read(env[variable])).credential_source.file, HOUR);
  expect(await mintedAs({}, env)).toBe(federatedName(pipeline.subject));
  expect(await failure(mint({}, given))).toContain('invalid_grant');
});

test('in Azure DevOps an assertion that has ended is renewed before the run, and no variable of azurerm is set', async () => {
  const { pipeline, write, renew } = await setUp();
  write('token', pipeline.assertion(EXCHANGE_AUDIENCE, -MINUTE));
  const env = await renew({
    ...pipeline.devOps,
    ARM_OIDC_AZURE_SERVICE_CONNECTION_ID: 'another',
    [AZURE]: 'token',
  });
  expect(pipeline.verify(read(env[AZURE]))).toMatchObject({ hasEnded: false });
  expect(Object.keys(env).filter((name) => name.startsWith('ARM_'))).toEqual([
    'ARM_OIDC_AZURE_SERVICE_CONNECTION_ID',
  ]);
});

test("an assertion with another subject, audience or issuer than the job's is left alone", async () => {
  const { pipeline, write, renew } = await setUp();
  const others = [
    pipeline.assertion(EXCHANGE_AUDIENCE, -MINUTE, { sub: 'another' }),
    pipeline.assertion('another', -MINUTE),
    `e30.${btoa(JSON.stringify({ iss: 'another', sub: pipeline.subject, aud: EXCHANGE_AUDIENCE, exp: Date.now() / 1000 + 3600 }))}.x`,
  ];
  for (const other of others) {
    const env = { ...pipeline.devOps, [AZURE]: write('token', other) };
    expect(await renew(env)).toEqual(env);
  }
  expect(pipeline.requests).toHaveLength(3);
});

test("an assertion of GitHub's own with time left costs no request at the start", async () => {
  const { pipeline, write, renew } = await setUp();
  const claims = {
    iss: 'https://token.actions.githubusercontent.com',
    sub: 'a',
    aud: 'b',
    exp: Date.now() / 1000 + 200,
  };
  const token = write('token', `e30.${btoa(JSON.stringify(claims))}.x`);
  expect((await renew({ ...pipeline.github, [AWS]: token }))[AWS]).not.toBe(token);
  expect(pipeline.requests).toEqual([]);
});

test('the environment stays as it is where there is nothing to renew, or no way to', async () => {
  const { pipeline, write, renew, cwd, lines } = await setUp();
  const { github, devOps } = pipeline;
  const token = write('token', pipeline.assertion('sts.amazonaws.com'));
  const cases = [
    [
      {
        ...github,
        [AWS]: write('pod', pipeline.assertion('sts.amazonaws.com', HOUR, { 'kubernetes.io': {} })),
      },
    ],
    [{ ...github, [AWS]: write('opaque', 'not a JWT') }],
    [{ ...github, [AWS]: 'absent', [AZURE]: cwd, GOOGLE_CREDENTIALS: '{"type":"service_account"}' }],
    [{ ...devOps, SYSTEM_ACCESSTOKEN: '', [AWS]: token }],
    [{ ...devOps, AZURESUBSCRIPTION_SERVICE_CONNECTION_ID: '', [AWS]: token }],
    [{ ...github, [AWS]: 'token' }, { folder: undefined }],
    [
      { ...github, [AWS]: token },
      { folder: undefined, texts: () => [`file = get_env("${AWS}", "")`] },
    ],
    [{ ...github, [AWS]: token }, { scratch: new TempFolder(join(cwd, 'absent')) }],
  ];
  for (const [env, more] of cases) expect(await renew(env, more)).toEqual(env);
  expect([pipeline.requests.length, lines]).toEqual([
    1,
    [expect.stringContaining('cannot write to the temporary folder')],
  ]);
});

describe('azurerm never sees two assertions that differ', () => {
  const ON = 'use_aks_workload_identity = true';
  test.for([
    [{ ARM_USE_AKS_WORKLOAD_IDENTITY: 'true', ARM_OIDC_TOKEN: 'x' }, '', false],
    [{ ARM_OIDC_TOKEN_FILE_PATH: 'token' }, ON, false],
    [{}, `${ON}\noidc_token = var.token`, false],
    [{ ARM_OIDC_TOKEN: 'x' }, '"use_aks_workload_identity": null', true],
    [{}, `${ON}, "oidc_token": null`, true],
  ])('%j with %j', async ([variables, text, isCopied]) => {
    const { pipeline, write, renew } = await setUp();
    const given = { ...pipeline.devOps, [AZURE]: write('token', pipeline.assertion(EXCHANGE_AUDIENCE)) };
    const texts = () => [text];
    expect((await renew({ ...given, ...variables }, { texts }))[AZURE] !== given[AZURE]).toBe(isCopied);

    // A stack's tfauth sees neither the unit's variables nor its provider block.
    const ofStack = await renew(given, { folder: undefined });
    const ofUnit = await renew({ ...ofStack, ...variables }, { texts, isStartedByUser: false });
    expect(ofUnit[AZURE]).toBe(isCopied ? ofStack[AZURE] : given[AZURE]);
  });
});
