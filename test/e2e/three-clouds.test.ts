import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { startAks } from '../lab/azure/aks.ts';
import { startGke } from '../lab/google/gke.ts';
import { SHORT_LIFETIME, test } from '../lab/index.ts';
import { ONLY_RENEWED } from './closing-lines.ts';

test('in one apply, an EKS, a GKE and an AKS cluster each receive only their own tokens', async ({ lab }) => {
  const [eks, gke, aks] = await Promise.all([lab.eks(), startGke(lab), startAks(lab)]);
  const project = await lab.project({
    fixture: 'three-clouds',
    programs: ['google', 'azurerm'],
    env: { ...eks.env, ...gke.env, ...aks.env, ...aks.azure.login.github(aks.application) },
    files: { 'ca.pem': [gke, aks].map(({ env }) => readFileSync(env.SSL_CERT_FILE, 'utf8')).join('\n') },
  });
  project.env.SSL_CERT_FILE = project.path('ca.pem');
  const clusters = [
    { cluster: eks, user: eks.user.arn, prefix: 'k8s-aws-v1.' },
    { cluster: gke, user: gke.account.email, prefix: 'ya29.' },
    { cluster: aks, user: aks.application.objectId, prefix: 'eyJ' },
  ];
  function longApply(start, options = '') {
    const env = { TF_VAR_aks_token: aks.azure.token(aks.application).token };
    return project.outlast(start(`${options} apply -auto-approve`, { env }), [eks, gke, aks]);
  }

  const control = await longApply(project.terraform);
  expect(control.output.match(/Error: Unauthorized/g)).toHaveLength(3);
  for (const { cluster } of clusters) cluster.forgetRequests();

  const guarded = await longApply(project.tfauth, `--retries 0 --token-lifetime ${SHORT_LIFETIME}`);
  expect(guarded).toMatchObject({ exitCode: 0, stderr: expect.stringMatching(ONLY_RENEWED) });
  for (const { cluster, user, prefix } of clusters) {
    expect(cluster.identities()).toEqual([user]);
    expect(cluster.refusals()).toEqual([]);
    expect(new Set(cluster.reviews.map(({ token }) => token.slice(0, prefix.length)))).toEqual(
      new Set([prefix]),
    );
  }
});
