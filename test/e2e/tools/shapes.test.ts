import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { test } from '../../lab/index.ts';
import { linesOfTfauth, ONE_PASS } from '../stories/common.ts';
import { addNamespace, CLOUDS, configMapsIn, VARIABLES } from './setup.ts';

const SHAPES = [
  ...['default-file', 'external', 'file', 'flag', 'helm-file', 'helm-flag', 'helm-variables'],
  ...['long-command', 'pipe', 'variable'],
];

test.for(Object.keys(CLOUDS))(
  'kubectl and helm outlast a token of %s, however it reaches them',
  async (name, { lab }) => {
    const { cluster, user, source, token, programs = [], env } = await CLOUDS[name](lab);
    const main = `${VARIABLES}${source}
module "shapes" {
  source    = "./shapes"
  host      = var.host
  ca        = var.cluster_ca
  token     = ${token}
  namespace = var.namespace
}`;
    const [control, guarded] = await Promise.all(
      ['control', 'guarded'].map(async (namespace) => {
        await addNamespace(cluster, namespace);
        return lab.project({
          fixture: { '.': 'provisioners', chart: 'charts/web' },
          files: { 'main.tf': main },
          programs: ['tools', 'local', ...programs],
          env: { ...cluster.env, ...env, TF_VAR_namespace: namespace },
        });
      }),
    );
    const runs = [
      control.terraform('apply -auto-approve'),
      guarded.tfauth(`${ONE_PASS} apply -auto-approve`),
    ];
    const isWaiting = (namespace) =>
      cluster.requests().some(({ path }) => path.includes(`${namespace}/configmaps`));
    await runs[0].until(() => control.gate().isReached() && isWaiting('control'));
    await runs[1].until(() => guarded.gate().isReached() && isWaiting('guarded'));
    await cluster.expireTokens();
    for (const project of [control, guarded]) project.gate().open();
    const failed = await runs[0];
    await cluster.admin.post('/api/v1/namespaces/guarded/configmaps', { metadata: { name: 'go' } });

    const result = await runs[1];
    expect(result.exitCode).toBe(0);
    // On a slow machine the variable's token expires before the run, and tfauth says who it mints as.
    expect(linesOfTfauth(result).filter((line) => !(env && line.includes('minting as')))).toEqual([]);
    expect(await configMapsIn(cluster, 'guarded')).toEqual([...SHAPES, 'go'].sort());
    expect(cluster.identities()).toEqual([user]);
    expect(cluster.refusals().filter(({ path }) => path.includes('guarded'))).toEqual([]);
    expect(readdirSync(guarded.tmp).filter((file) => file.startsWith('tfauth-'))).toEqual([]);

    expect(failed.output.match(/Error: (local-exec provisioner error|External Program)/g)).toHaveLength(
      SHAPES.length,
    );
    expect(await configMapsIn(cluster, 'control')).toEqual([]);
  },
);
