import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { expect } from 'vitest';
import { client } from '../../src/clouds/eks/client.ts';
import { presignedUrl, readToken } from '../../src/clouds/eks/token.ts';
import { competingLogins } from '../clouds/eks/setup.ts';
import { startAws } from '../lab/aws/index.ts';
import { createAuthority } from '../lab/certificates.ts';
import { succeed, test } from '../lab/index.ts';

const partsOf = (token) => {
  const { origin, pathname, searchParams } = presignedUrl(token);
  return { origin, pathname, ...Object.fromEntries(searchParams) };
};

/** The real AWS CLI and tfauth's command, in one home folder. */
async function commands(lab) {
  const aws = await lab.aws();
  const project = await lab.project({ programs: ['awscli'], env: { AWS_REGION: aws.region } });
  return {
    aws,
    project,
    theirs: (flags, env) => succeed(project.run(`aws eks get-token ${flags}`, { env })),
    ours: (flags, env) => succeed(project.tfauth(`token eks ${flags}`, { env })),
  };
}

const homeWriter = (project) => (path, text) => {
  project.write(join(project.home, path), text);
  return join(project.home, path);
};

test("signatures equal the AWS CLI's for the same keys and time", async ({ lab }) => {
  const { aws, project, theirs, ours } = await commands(lab);
  project.write('clock.cjs', 'Date.now = () => Number(process.env.NOW);');
  const session = aws.startSession(aws.addRole('deploy'));
  for (const [flags, env] of [
    [`--cluster-name prod --endpoint-url ${aws.url}`, aws.addUser('ci').env],
    ['--cluster-name prod --region cn-north-1 --output json', session.env],
    [
      '--cluster-id 1234 --region us-east-1 --no-cli-pager',
      { ...session.env, AWS_USE_FIPS_ENDPOINT: 'true' },
    ],
  ]) {
    const expected = JSON.parse((await theirs(flags, env)).stdout);
    const clock = {
      NODE_OPTIONS: '--require ./clock.cjs',
      NOW: `${readToken(expected.status.token).issuedAt}`,
    };
    const actual = JSON.parse((await ours(flags, { ...env, ...clock })).stdout);
    expect(partsOf(actual.status.token)).toEqual(partsOf(expected.status.token));
    expect({ ...actual, status: {} }).toEqual({ ...expected, status: {} });
  }
});

test('the command logs in as the AWS CLI does', async ({ lab }) => {
  const { aws, project, theirs, ours } = await commands(lab);
  const { keyEnv, webEnv } = competingLogins({ aws, write: homeWriter(project) });
  const signer = ({ stdout }) => aws.verifyToken(stdout.trim(), 'prod').identity.arn;
  for (const [extra, env, expected] of [
    ['', { ...keyEnv, AWS_PROFILE: 'named' }, 'user/variable'],
    ['--profile named', { ...keyEnv, ...webEnv }, 'user/named'],
    ['', { ...webEnv, AWS_PROFILE: 'named' }, 'assumed-role/web/'],
    ['', { ...webEnv, AWS_PROFILE: 'either' }, 'assumed-role/either/'],
    ['--profile direct', {}, 'assumed-role/direct/'],
    ['--role-arn arn:aws:iam::111122223333:role/inner', keyEnv, 'assumed-role/inner/EKSGetTokenAuth'],
  ]) {
    const flags = `--cluster-name prod --query status.token --output text ${extra}`;
    expect(signer(await theirs(flags, { ...aws.env, ...env }))).toContain(expected);
    const result = await ours(flags, { ...aws.env, ...env });
    expect(signer(result)).toContain(expected);
    expect(result.stderr).toBe('');
  }
});

/** The provider ignores AWS_ENDPOINT_URL for a profile's role, so a proxy leads STS's real name to the stand-in. */
async function awsBehindProxy(lab) {
  const authority = createAuthority();
  const aws = await startAws({ tls: authority.server('sts.eu-west-1.amazonaws.com') });
  const proxy = createServer().on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(new URL(aws.url).port), '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  lab.defer(async () => {
    proxy.close();
    await aws.close();
  });
  const HTTPS_PROXY = `http://127.0.0.1:${proxy.address().port}`;
  return { aws, ca: authority.cert, env: { AWS_REGION: aws.region, AWS_CA_BUNDLE: 'ca.pem', HTTPS_PROXY } };
}

test('mint logs in as the real aws provider does, through a proxy with its own CA', async ({ lab }) => {
  const { aws, ca, env: routing } = await awsBehindProxy(lab);
  const hcl = (args) =>
    Object.entries(args).flatMap(([name, value]) =>
      Array.isArray(value) ? [`${name} {`, ...hcl(value[0]), '}'] : [`${name} = ${JSON.stringify(value)}`],
    );
  const configuration = (args) => `provider "aws" {\n${hcl(args).join('\n')}\n}
data "aws_eks_cluster_auth" "this" { name = "prod" }
output "token" { value = nonsensitive(data.aws_eks_cluster_auth.this.token) }`;
  const project = await lab.project({ files: { 'main.tf': configuration({}), 'ca.pem': ca }, env: routing });
  const { keyArguments, webBlock, keyEnv, webEnv } = competingLogins({ aws, write: homeWriter(project) });
  const principal = (token) => aws.verifyToken(token, 'prod').identity.principal;

  const [theirs, ours] = [[], []];
  for (const [args, env] of [
    [{ ...keyArguments, ...webBlock }, {}],
    [{ profile: 'either' }, keyEnv],
    [{}, { ...keyEnv, AWS_PROFILE: 'named' }],
    [{}, { ...webEnv, AWS_PROFILE: 'named' }],
    [{}, { ...keyEnv, AWS_PROFILE: 'absent' }],
  ]) {
    project.write('main.tf', configuration(args));
    const mark = aws.calls.length;
    const { output } = await project.terraform('plan', { env });
    const calls = () => aws.calls.splice(mark).flatMap(({ params }) => params.RoleArn ?? []);
    const token = /k8s-aws-v1\.[\w-]+/.exec(output)?.[0];
    if (!token) expect(output).toMatch(/shared config profile, absent/);
    theirs.push({ principal: token && principal(token), roles: new Set(calls()) });

    const identity = { arguments: args, env: { ...project.env, ...env }, cwd: project.dir };
    const minted = await client
      .mint({ identity, cluster: { name: 'prod' }, signal: new AbortController().signal })
      .catch(() => undefined);
    ours.push({ principal: minted && principal(minted.token), roles: new Set(calls()) });
  }
  expect(ours).toEqual(theirs);
});
