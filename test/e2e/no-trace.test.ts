import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { linesOfTfauth, withTokenVariable } from './stories/common.ts';

const OVERRIDE = 'zzz_tfauth_override.tf';

test('the override is gone after Ctrl-C, failure and success, and no secret is shown', async ({ lab }) => {
  const { eks, project } = await withTokenVariable(lab);
  // Terraform asks for it before it starts a provider, and so while the override is there.
  project.write('pause.tf', 'variable "pause" {}');
  const gate = project.gate();
  const files = () => project.list().filter((file) => !file.startsWith('terraform.tfstate'));
  const before = files();
  const occupied = '/api/v1/namespaces/default/configmaps';

  async function apply(finish) {
    gate.close();
    const run = project.tfauth('--verbose apply -auto-approve -replace=terraform_data.slow_step', {
      terminal: true,
    });
    await run.until('Enter a value');
    const override = project.read(OVERRIDE);
    run.write('go\n');
    await run.until(gate.isReached);
    finish(run);
    const result = await run;

    expect(files()).toEqual(before);
    expect(readdirSync(project.tmp).filter((name) => name.startsWith('tfauth'))).toEqual([]);
    expect(linesOfTfauth(result)).toContainEqual(expect.stringContaining('minted a token'));
    for (const secret of ['k8s-aws-v1.', eks.user.accessKeyId, eks.user.secretAccessKey])
      expect(result.output + override).not.toContain(secret);
    return [result.exitCode, result.output];
  }

  expect(await apply((run) => run.write('\x03'))).toEqual([1, expect.stringContaining('Interrupt received')]);
  await eks.admin.post(occupied, { metadata: { name: 'after' } });
  expect(await apply(gate.open)).toEqual([1, expect.stringContaining('already exists')]);
  await eks.admin.delete(`${occupied}/after`);
  expect(await apply(gate.open)).toEqual([0, expect.stringContaining('Apply complete')]);
});
