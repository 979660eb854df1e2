import { join } from 'node:path';
import type { Lab } from '../../test/lab/lab.ts';
import { packRelease, unpackRelease } from '../../test/lab/release.ts';
import { AS_USERS_RUN_IT, medians, type Row, ratio } from './measure.ts';

const ROUNDS = 101;
/** The least that any wrapper in Node can cost. */
const BARE_WRAPPER = `require('node:child_process')
  .spawn(process.argv[2], process.argv.slice(3), { stdio: 'inherit' })
  .on('exit', (code) => process.exit(code));`;

export async function passedThrough(lab: Lab): Promise<Row[]> {
  const project = await lab.project({ fixture: 'demo', env: AS_USERS_RUN_IT });
  project.write('bare.cjs', BARE_WRAPPER);
  const { node, plain, wrapped, bare } = await medians(ROUNDS, {
    node: () => project.run('node -e 0'),
    plain: () => project.terraform('workspace show'),
    wrapped: () => project.tfauth('workspace show'),
    bare: () => project.run('node bare.cjs terraform workspace show'),
  });
  return [
    ratio('What a passed-through command adds / `node -e 0`', wrapped - plain, node, 1.6),
    ratio('The same for a script that only calls `spawn`', bare - plain, node, 1.6),
  ];
}

export async function release(lab: Lab): Promise<Row[]> {
  const project = await lab.project({ fixture: 'bench-eks', env: { TFAUTH_BINARY: 'true' } });
  const folder = await unpackRelease(await packRelease(lab.folder()), lab.folder());
  const { installed, released } = await medians(ROUNDS, {
    installed: () => project.tfauth('plan'),
    released: () => project.run([join(folder, 'tfauth'), 'plan']),
  });
  return [
    ratio("A guarded command's own work, from the archive / as npm installs it", released, installed, 1),
  ];
}

/** `true` stands in for Terraform, so that all of the time is tfauth's. */
export async function ownWork(lab: Lab): Promise<Row[]> {
  const withFiles = (count: number) => {
    const files = Array.from({ length: count - 2 }, (_, at) => [`part-${at}.tf`, resourceFile(at)]);
    return lab.project({
      fixture: 'bench-eks',
      files: Object.fromEntries(files),
      env: { TFAUTH_BINARY: 'true' },
    });
  };
  const [small, large] = [await withFiles(200), await withFiles(2000)];
  const times = await medians(ROUNDS, {
    node: () => small.run('node -e 0'),
    small: () => small.tfauth('plan'),
    large: () => large.tfauth('plan'),
  });
  return [
    ratio("A guarded command's own work, 200 files / `node -e 0`", times.small, times.node, 4),
    ratio('The same, 2,000 files / 200 files', times.large, times.small, 10),
  ];
}

export async function token(lab: Lab): Promise<Row[]> {
  const aws = await lab.aws();
  const env = { ...aws.env, ...aws.addUser('bench').env, ...AS_USERS_RUN_IT, AWS_REGION: 'eu-west-1' };
  const project = await lab.project({ env, programs: ['awscli', 'tools'] });
  const { ours, cli, authenticator } = await medians(21, {
    ours: () => project.tfauth('token eks --cluster-name prod'),
    cli: () => project.run('aws eks get-token --cluster-name prod'),
    authenticator: () => project.run('aws-iam-authenticator token -i prod'),
  });
  return [
    ratio('`tfauth token eks` / `aws eks get-token`', ours, cli, 0.125),
    ratio('`tfauth token eks` / `aws-iam-authenticator token`', ours, authenticator, 1.2),
  ];
}

/** Calls the plugin as a provider would, in the environment of an apply that waits at its gate. */
export async function plugin(lab: Lab): Promise<Row[]> {
  const eks = await lab.eks();
  const provisioner =
    'resource "terraform_data" "spy" {\n  provisioner "local-exec" { command = "env > env.txt; gate spy" }\n}';
  const project = await lab.project({ fixture: 'demo', files: { 'spy.tf': provisioner }, env: eks.env });
  const apply = project.tfauth('apply -auto-approve');
  for (const gate of [project.gate(), project.gate('spy')]) await apply.until(gate.isReached);
  const variables = project.read('env.txt').matchAll(/^(PATH|TFAUTH_\w+)=(.*)$/gm);
  const env = Object.fromEntries([...variables].map(([, name, value]) => [name, value]));
  const login = {
    cloud: 'eks',
    role: 'traced',
    provider: 'aws',
    clusters: [{ name: eks.name }],
    arguments: {},
  };
  const spec = Buffer.from(JSON.stringify({ block: 'bench', cloud: 'eks', logins: [login] })).toString(
    'base64',
  );
  const { node, answer } = await medians(ROUNDS, {
    node: () => project.run('node -e 0', { env }),
    answer: () => project.tfauth(['credential', spec], { env }),
  });
  await apply.stop();
  return [ratio("The plugin's answer from a running tfauth / `node -e 0`", answer, node, 1.4)];
}

function resourceFile(number: number): string {
  const resource = (_: unknown, at: number) => `resource "kubernetes_config_map_v1" "part_${number}_${at}" {
  metadata {
    name   = "part-${number}-${at}"
    labels = { cluster = var.cluster_name, endpoint = md5(local.host) }
  }

  data = { index = ${at} }
}
`;
  return Array.from({ length: 5 }, resource).join('\n');
}
