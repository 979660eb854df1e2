import { expect, vi } from 'vitest';
import { HOUR } from '../../src/base/duration.ts';
import { succeed, test } from '../lab/index.ts';
import { serve } from '../lab/serve.ts';
import { savedBy } from './closing-lines.ts';
import { configMaps, linesOfTfauth, tokenFor } from './stories/common.ts';

test.for([
  ['a variable', 'token-variable'],
  ['remote state', 'remote-token'],
])('import and apply work with an expired token in %s', async ([, fixture], { lab }) => {
  const aws = await lab.aws();
  for (const name of ['dev', 'staging']) aws.addCluster(name, { endpoint: `https://${name}.example` });
  const eks = await lab.eks({ aws });
  await eks.admin.post('/api/v1/namespaces/default/configmaps', { metadata: { name: 'before' } });
  // Whoever wrote the token chose the host in it.
  const heard = vi.fn(() => ({ body: '' }));
  const listener = await serve(heard);
  lab.defer(listener.close);
  const TF_VAR_token = await tokenFor(eks, aws.addUser('former'), { ageMs: HOUR, origin: listener.url });
  const project = await lab.project({ fixture, env: { ...eks.env, TF_VAR_token } });
  project.gate().open();
  if (fixture === 'remote-token') await succeed(project.terraform('-chdir=cluster apply -auto-approve'));

  for (const command of ['import kubernetes_config_map_v1.before default/before', 'apply -auto-approve']) {
    const plain = await project.terraform(command);
    expect([plain.exitCode, plain.output]).toEqual([1, expect.stringContaining('Unauthorized')]);
    eks.forgetRequests();

    const guarded = await project.tfauth(`--retries 0 ${command}`);
    expect(guarded.exitCode).toBe(0);
    expect(linesOfTfauth(guarded)).toEqual([
      expect.stringContaining(`has an expired token; minting as ${eks.user.arn}, from the environment`),
    ]);
    expect(savedBy(guarded)).toBe('renewed a token once');
    expect(eks.identities()).toEqual([eks.user.arn]);
    expect(eks.refusals()).toEqual([]);
  }
  expect(await configMaps(eks)).toEqual(['after', 'before']);
  expect(aws.calls.map(({ action }) => action)).toContain('ListClusters');
  expect(heard).not.toHaveBeenCalled();
});
