import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { linesOf } from '../config-maps.ts';
import { provisioner, VARIABLES } from './setup.ts';

const ref = (text) => `\${${text}}`;

test('doctor lists each use of a token, and a run names those that nothing can renew', async ({ lab }) => {
  const eks = await lab.eks();
  const token = eks.deadToken();
  const files = {
    'main.tf': `${VARIABLES}variable "token" {}
      data "http" "version" {
        url             = "${ref('var.host')}/api"
        ca_cert_pem     = var.cluster_ca
        request_headers = { Authorization = "Bearer ${ref('var.token')}" }
      }
      output "status" { value = data.http.version.status_code }
      module "app" {
        source  = "./app"
        cluster = { host = var.host, token = var.token }
      }`,
    'app/main.tf': [
      'variable "cluster" {}\n',
      provisioner('apply', `kubectl --token ${ref('var.cluster.token')} apply -f x.yaml`),
      provisioner(
        'wait',
        `curl -H 'Authorization: Bearer ${ref('var.cluster.token')}' ${ref('var.cluster.host')}`,
      ),
      provisioner('ping', `curl ${ref('var.cluster.host')}/healthz`),
    ].join(''),
  };
  const project = await lab.project({
    files,
    programs: ['http'],
    env: { ...eks.env, TF_VAR_token: await token },
  });

  const control = await succeed(project.terraform('plan'));
  expect([control.output, control.stderr]).toEqual([expect.stringContaining('status = 401'), '']);

  const planned = await project.tfauth('--strict plan');
  expect(planned.exitCode).toBe(0);
  expect(linesOf(planned)).toEqual([
    'tfauth: nothing can renew the cloud token in data.http.version (HTTP request, main.tf:4), module.app.terraform_data.wait (curl, main.tf:7)',
  ]);

  const { exitCode, stdout } = await project.tfauth('doctor');
  expect(exitCode).toBe(0);
  expect(stdout.split('\n').slice(2, 8)).toEqual([
    'TOKEN USED IN                    FILE           BY            PROTECTION',
    'data.http.version                main.tf:4      HTTP request  none',
    '  nothing can renew the token of var.token: its provider takes only a fixed',
    '  token',
    'module.app.terraform_data.apply  app/main.tf:3  kubectl       live',
    'module.app.terraform_data.wait   app/main.tf:7  curl          none',
  ]);
  const { uses } = JSON.parse((await project.tfauth('doctor --offline --json')).stdout);
  expect(uses).toMatchObject([
    { address: 'data.http.version', kind: 'http', protection: 'none', sources: ['var.token'] },
    { module: 'module.app', file: 'app/main.tf', line: 3, kind: 'local-exec', protection: 'live' },
    { user: 'curl', protection: 'none' },
  ]);
});
