import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { expectNoTrace, githubJob, reader } from './job.ts';

const APPLY = 'apply -auto-approve -no-color';

async function setUp(lab) {
  const eks = await lab.eks({ namesSessions: true });
  const job = await githubJob(lab, eks.aws);
  await eks.allow(job.role, 'none');
  // The rights are bound to the session's name.
  await eks.grant(job.keys.arn);
  return { ...job, eks, aws: eks.aws, s3: eks.aws.addBucket(), env: { ...eks.env, ...job.env } };
}

/** Holds the runs at each gate until every session and assertion so far has ended. The control fails at the first. */
async function outlastSessions({ eks, pipeline }, [project, run], [controlProject, control]) {
  await control.until(controlProject.gate('first').isReached);
  for (const name of ['first', 'second']) {
    await run.until(project.gate(name).isReached);
    const issued = pipeline.issued.length;
    if (name === 'second')
      pipeline.faults.push({ status: 429, body: {} }, { status: 503, body: {} }, 'reset');
    await Promise.all([eks.aws.endSessions(), pipeline.endAssertions()]);
    await eks.forgetEndedTokens();
    // On a loaded machine the next assertion may be late. The one after shows that it has been written.
    await run.until(() => pipeline.issued.length > issued + 1);
    for (const each of [project, controlProject]) each.gate(name).open();
  }
  return Promise.all([run, control]);
}

const callerIn = async ({ admin }, name) =>
  (await admin.get(`/api/v1/namespaces/default/configmaps/${name}`)).data.caller;

test('with --aws-role an apply outlasts several sessions, where without it state and lock are lost', async ({
  lab,
}) => {
  const job = await setUp(lab);
  const { eks, aws, s3, role, keys, pipeline } = job;
  const [project, controlProject] = await Promise.all(
    ['run', 'control'].map((name) =>
      lab.project({
        fixture: 'login',
        files: { 'backend.tf': s3.backend(name) },
        env: { ...job.env, TF_VAR_name: name },
        init: name === 'control',
      }),
    ),
  );
  // A passed-through command logs in too: here it has no keys to fall back on.
  const noKeys = Object.fromEntries(Object.keys(keys.env).map((name) => [name, undefined]));
  await succeed(project.tfauth('init', { env: { ...noKeys, TFAUTH_AWS_ROLE: role.arn } }));

  const [result, control] = await outlastSessions(
    job,
    [project, project.tfauth(`--aws-role ${role.arn} --strict --retries 0 --report run.json ${APPLY}`)],
    [controlProject, controlProject.terraform(APPLY)],
  );

  expect(control).toMatchObject({
    exitCode: 1,
    output: expect.stringMatching(/Failed to save state[\s\S]*ExpiredToken/),
  });
  expect(existsSync(controlProject.path('errored.tfstate'))).toBe(true);
  expect(s3.state('control')).not.toContain('control_plane"');
  expect(s3.isLocked('control')).toBe(true);

  expect(result.exitCode).toBe(0);
  expect(s3.state('run')).toContain('run-last');
  expect(s3.isLocked('run')).toBe(false);
  expect(await callerIn(eks, 'run-last')).toBe(keys.arn);
  expect([eks.identities(), eks.refusals(), pipeline.faults]).toEqual([[keys.arn], [], []]);
  expectNoTrace(result.output + project.read('run.json'), project, pipeline, aws);
});

test('a stack outlasts several sessions, and a unit with iam_role keeps its own role', async ({ lab }) => {
  const job = await setUp(lab);
  const { eks, aws, s3, role, keys, pipeline } = job;
  const audit = aws.addRole('audit', { trusts: [role] });
  await eks.allow(audit, 'none');
  const auditor = aws.startSession(audit, { name: 'auditor' }).arn;
  await eks.grant(auditor, 'read');
  const auditUnit = (name) => ({
    [`${name}/terragrunt.hcl`]: `iam_role = "${audit.arn}"\niam_assume_role_session_name = "auditor"`,
    [`${name}/main.tf`]: `${s3.backend(name)}\nvariable "token" {}\n${reader('var.token', name)}`,
  });
  const stack = async (name, files) =>
    lab.project({
      programs: ['terragrunt'],
      fixture: { cluster: 'login' },
      files: { 'cluster/terragrunt.hcl': '', 'cluster/backend.tf': s3.backend(name), ...files },
      env: { ...job.env, TF_VAR_name: name, TF_VAR_token: await eks.deadToken() },
    });
  const project = await stack('run', { ...auditUnit('audit-a'), ...auditUnit('audit-b') });
  const controlProject = await stack('control', {});

  const all = 'run --all --non-interactive -- apply -no-color';
  const [result, control] = await outlastSessions(
    job,
    [project, project.tfauth(all, { env: { TFAUTH_AWS_ROLE: role.arn, TFAUTH_RETRIES: '0' } })],
    [controlProject, controlProject.terragrunt(all)],
  );

  expect(control).toMatchObject({ exitCode: 1, output: expect.stringContaining('Failed to save state') });
  expect(s3.state('control')).not.toContain('control_plane"');
  expect(s3.isLocked('control')).toBe(true);

  expect(result.exitCode).toBe(0);
  expect(s3.state('run')).toContain('run-last');
  expect(['run', 'audit-a', 'audit-b'].filter((name) => s3.isLocked(name))).toEqual([]);
  expect(await callerIn(eks, 'run-last')).toBe(keys.arn);
  const readers = eks.requests().filter(({ name }) => name?.startsWith('audit'));
  const writers = aws.calls.filter(
    ({ action, params }) => action === 'PutObject' && params.key === 'audit-a',
  );
  expect(new Set(readers.map(({ user }) => user))).toEqual(new Set([auditor]));
  expect(new Set(writers.map(({ principal }) => principal))).toEqual(new Set([audit.arn]));
  expect(result.stderr.match(/.*cannot be renewed.*/g)).toEqual([
    expect.stringMatching(/\[audit-.\].*assume_role/),
  ]);
  expectNoTrace(result.output, project, pipeline, aws);
});
