import { describe, expect } from 'vitest';
import { test } from '../../lab/index.ts';
import { configMaps, SHORT, summaryOf, VERSIONS } from './versions.ts';

const RULES = {
  '0.67':
    'retryable_errors = ["(?s).*(Unauthorized|token).*"]\nretry_max_attempts = 1\nretry_sleep_interval_sec = 0',
  modern: 'errors {\n  ignore "auth" {\n    ignorable_errors = [".*(Unauthorized|token).*"]\n  }\n}',
};
const RULE_TRIPPED = /eligible for retrying|Ignoring error/;

describe.each(VERSIONS)('Terragrunt $version', ({ version, set }) => {
  test('a unit is retried by itself, and what it got over trips no rule', async ({ lab }) => {
    const eks = await lab.eks();
    const env = { ...eks.env, TF_VAR_token: await eks.token(), TG_DOWNLOAD_DIR: lab.folder() };
    const files = { 'broken/rules.hcl': version === '0.67' ? RULES[version] : RULES.modern };
    const options = { fixture: 'terragrunt-retry', programs: [set], files };
    const project = await lab.project({
      ...options,
      env: { ...env, TERRAGRUNT_DOWNLOAD: env.TG_DOWNLOAD_DIR },
    });
    const control = await lab.project({ ...options, env: { ...env, TF_VAR_prefix: 'control-' } });

    const plain = control.terragrunt('apply -auto-approve', { cwd: 'broken' });
    const run = project.tfauth(`${SHORT} --no-live run-all apply --terragrunt-non-interactive`);
    await plain.until(control.gate('broken').isReached);
    await run.until(project.gate('broken').isReached);
    const ending = project.outlast(run, eks, 'slow');
    await run.until(/\[slow\] this attempt failed/);
    control.gate('broken').open();
    project.gate('broken').open();
    const { exitCode, stderr, output } = await ending;

    expect((await plain).output).toContain('Unauthorized');
    expect((await plain).output).toMatch(RULE_TRIPPED);
    expect(output).not.toMatch(RULE_TRIPPED);
    expect(await configMaps(eks)).toEqual(['broken', 'slow']);
    expect(project.read('calls').split('\n').sort()).toEqual(['', 'broken', 'sibling', 'slow']);
    expect(output.match(/Apply complete/g)).toHaveLength(2);
    expect(exitCode).toBe(1);
    expect(output).not.toContain('saved this run');
    const retried = 'retried after "Unauthorized" on kubernetes_config_map_v1.after (2 attempts)';
    expect(summaryOf(stderr)).toEqual([
      'summary of 3 units:',
      `broken ${retried}; failed: "local-exec provisioner error" on terraform_data.last`,
      `slow ${retried}`,
    ]);
  });
});
