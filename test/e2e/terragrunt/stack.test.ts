import { cpSync, readdirSync, rmSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { APPLY_WITH_TFAUTH, savedBy } from '../closing-lines.ts';
import { configMaps, SHORT, summaryOf, tracesIn, VERSIONS } from './versions.ts';

const fixture = 'terragrunt-stack';
const live = { cwd: 'live' };

describe.each(VERSIONS)('Terragrunt $version', ({ set, all, flag }) => {
  test('a stack whose second layer outlasts its token is applied and destroyed', async ({ lab }) => {
    const eks = await lab.eks();
    const env = { ...eks.env, TF_VAR_admin_token: await eks.token() };
    const project = await lab.project({ fixture, programs: [set], env });
    const control = await lab.project({
      fixture,
      programs: [set],
      env: { ...env, TF_VAR_prefix: 'control' },
    });

    const plain = control.terragrunt(`${all} apply`, live);
    await plain.until(control.gate().isReached);
    const apply = project.tfauth(
      `${SHORT} --report ../run.json run-all apply --terragrunt-non-interactive`,
      live,
    );
    const applied = await project.outlast(apply, eks);
    control.gate().open();

    expect(await plain).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
    expect(applied.exitCode).toBe(0);
    expect(await configMaps(eks)).toEqual(['addons-after', 'addons-before', 'control-before']);
    expect(summaryOf(applied.stderr)).toEqual([
      'summary of 2 units:',
      expect.stringMatching(/^addons renewed \d/),
    ]);
    expect(savedBy(applied)).toMatch(/^renewed a token/);
    expect(applied.output.match(/saved this run/g)).toHaveLength(1);
    expect(JSON.parse(project.read('run.json'))).toMatchObject({
      exitCode: 0,
      units: [
        { path: 'addons', attempts: 1, principals: [eks.user.arn] },
        { path: 'cluster', attempts: 1, renewals: 0 },
      ],
    });

    const plainDestroy = await control.terragrunt(`${all} destroy`, live);
    expect(plainDestroy).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });

    eks.forgetRequests();
    const destroy = project.tfauth(`${SHORT} destroy --all --non-interactive`, live);
    expect((await project.outlast(destroy, eks)).exitCode).toBe(0);
    expect(await configMaps(eks)).toEqual(['control-before']);
    expect(eks.identities()).toEqual([eks.user.arn]);
    expect(eks.refusals()).toEqual([]);
    expect(tracesIn(project)).toEqual([]);
    expect(readdirSync(project.tmp).filter((name) => name.startsWith('tfauth'))).toEqual([]);
  });

  test("a dependency's expired token is renewed, in saved plans and with tfauth as terraform_binary", async ({
    lab,
  }) => {
    const eks = await lab.eks();
    const env = { ...eks.env, TF_VAR_admin_token: await eks.deadToken() };
    const project = await lab.project({ fixture, programs: [set], env });
    const plans = project.path('plans');
    project.gate().open();
    await succeed(project.tfauth('apply -auto-approve', { cwd: 'live/cluster' }));
    const planned = await succeed(
      project.tfauth(`run --all --non-interactive --out-dir ${plans} -- plan`, live),
    );
    expect(planned.output.match(/tfauth: .*with tfauth/g)).toEqual([APPLY_WITH_TFAUTH]);

    cpSync(project.path('state'), project.path('state-before'), { recursive: true });
    const plain = await project.terragrunt(`${all} apply ${flag('out-dir')} ${plans}`, live);
    expect(plain).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });
    // The failure may have made the plans stale.
    rmSync(project.path('state'), { recursive: true });
    cpSync(project.path('state-before'), project.path('state'), { recursive: true });

    const saved = await project.tfauth(
      `run-all apply --terragrunt-non-interactive --terragrunt-out-dir ${plans}`,
      live,
    );
    expect(saved.exitCode).toBe(0);
    expect(saved.stderr).toMatch(/^tfauth: \[addons\] .*expired token; minting as .*prod-admin/m);
    expect(await configMaps(eks)).toEqual(['addons-after', 'addons-before']);

    const addons = { cwd: 'live/addons' };
    expect((await project.terragrunt('plan', addons)).output).toContain('Unauthorized');
    project.write('live/root.hcl', `terraform_binary = "tfauth"\n${project.read('live/root.hcl')}`);
    const direct = await project.terragrunt('plan -detailed-exitcode', addons);
    expect(direct).toMatchObject({
      exitCode: 0,
      output: expect.stringContaining('expired token; minting as'),
    });
    expect(direct.output).toContain('saved this run: renewed a token once');
    expect(tracesIn(project)).toEqual([]);
  });
});
