import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { configMaps } from '../config-maps.ts';
import { APPLY, block } from '../override/blocks.ts';
import { kubeconfigWith, projectWith } from './setup.ts';

const LATE = `
data "aws_eks_cluster_auth" "this" { name = "prod" }
resource "null_resource" "name" {}
resource "local_file" "late" {
  filename = "late-\${null_resource.name.id}"
  content  = ${kubeconfigWith('data.aws_eks_cluster_auth.this.token')}
}`;

for (const toolset of ['current', ...repeats('tofu', 'older', '0.13')] as const) {
  test(`a computed path keeps every other login, and the block's own arguments (${toolset})`, async ({
    lab,
  }) => {
    const eks = await lab.eks();
    const { cert, key } = eks.authority.client('carol', ['system:masters']);
    const dead = await eks.deadToken();
    const reply = {
      apiVersion: 'client.authentication.k8s.io/v1beta1',
      kind: 'ExecCredential',
      status: { token: eks.staticToken },
    };
    const files = {
      certificate: eks.kubeconfig({
        token: dead,
        'client-certificate-data': btoa(cert),
        'client-key-data': btoa(key),
      }),
      plugin: eks.kubeconfig({
        exec: { apiVersion: reply.apiVersion, command: 'echo', args: [JSON.stringify(reply)] },
      }),
      cloud: eks.kubeconfig({ token: dead }),
      elsewhere: eks.kubeconfig({ token: dead }).replace(eks.host, `${eks.host}/nowhere`),
    };
    const path = (name) => `config_path = "\${var.folder}/${name}"`;
    const shapes = [
      ['kubernetes', 'certificate', path('certificate')],
      ['helm', 'plugin', path('plugin')],
      ['kubectl', 'own-token', `${path('cloud')}\ntoken = var.static`],
      ['kubernetes', 'own-host', `${path('elsewhere')}\nhost = var.host\ninsecure = true`],
      ['kubernetes', 'late', 'config_path = local_file.late.filename'],
      ['helm', 'late-release', 'config_path = local_file.late.filename'],
    ];
    const sensitive = toolset === '0.13' ? '' : 'sensitive = true';
    const main = `variable "folder" {\ndefault = "."\n${sensitive}\n}\nvariable "static" {}\n${LATE}`;
    const project = await projectWith(lab, main + shapes.map((shape) => block(toolset, ...shape)).join(''), {
      toolset,
      files,
      env: { ...eks.env, TF_VAR_static: eks.staticToken },
    });

    await succeed(project.tfauth(`--strict --retries 0 ${APPLY}`));

    expect(await configMaps(eks)).toEqual(shapes.map(([, name]) => name).sort());
    expect(eks.identities()).toEqual([eks.user.arn, 'carol', 'static']);
    expect(eks.refusals()).toEqual([]);
    const { stdout } = await project.tfauth('doctor --offline --verbose');
    const override = stdout.slice(stdout.indexOf('provider "kubernetes" {'), stdout.lastIndexOf('}\n') + 2);
    expect(override).toContain('yamldecode');
    // Only that release puts a space after `!`.
    const formatted = toolset === '0.13' ? override.replace(/!(?=can|contains)/g, '! ') : override;
    expect((await succeed(project.terraform('fmt -', { input: override }))).stdout).toBe(formatted);
  });
}
