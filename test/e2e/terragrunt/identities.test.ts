import { once } from 'node:events';
import { type AddressInfo, connect } from 'node:net';
import { basename } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { describe, expect } from 'vitest';
import { startProxy } from '../../lab/google/proxy.ts';
import { type Eks, type Lab, repeats, succeed, test } from '../../lab/index.ts';
import { VERSIONS } from './versions.ts';

/** Reads a ConfigMap of its own name, so that the cluster's log shows whose request is whose. */
function unit(name: string, settings = '') {
  return {
    [`${name}/terragrunt.hcl`]: settings,
    [`${name}/main.tf`]: `
      variable "host" {}
      variable "cluster_ca" {}
      variable "token" {}

      provider "kubernetes" {
        host                   = var.host
        cluster_ca_certificate = var.cluster_ca
        token                  = var.token
      }

      data "kubernetes_config_map_v1" "own" {
        metadata {
          name = "${basename(name)}"
        }
      }`,
  };
}

async function addRole(eks: Eks, name: string) {
  const role = eks.aws.addRole(name, { trusts: [eks.user] });
  await eks.allow(role);
  return role;
}

function readers(eks: Eks): string[] {
  const reads = eks.requests().filter(({ resource }) => resource === 'configmaps');
  return [...new Set(reads.map(({ name, user }) => `${name} ${user}`))].sort();
}

/** 0.67 ignores AWS_ENDPOINT_URL, so a loopback proxy leads it to the stand-in. */
async function stsByItsRealName(lab: Lab, { aws, authority }: Eks) {
  const hosts = ['sts.amazonaws.com', `sts.${aws.region}.amazonaws.com`];
  const front = createServer(authority.server(...hosts), (client) => {
    pipeline(client, connect(Number(new URL(aws.url).port), '127.0.0.1'), client, () => {});
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(front.address() as AddressInfo).port}`;
  const proxy = await startProxy(new Map(hosts.map((host) => [host, url])));
  lab.defer(() => front.close());
  lab.defer(proxy.close);
  return proxy.url;
}

describe.each(VERSIONS)('Terragrunt $version', ({ set }) => {
  test.for([4, ...repeats(20)])(
    '%i parallel units each arrive as their own iam_role',
    async (count, { lab }) => {
      const eks = await lab.eks();
      const roles = [await addRole(eks, 'blue'), await addRole(eks, 'green')];
      const units = roles.flatMap(({ name, arn }) =>
        Array.from({ length: count / roles.length }, (_, n) => ({ name: `${name}-${n}`, arn })),
      );
      const project = await lab.project({
        programs: [set],
        files: Object.assign(
          { 'ca.pem': eks.ca },
          ...units.map(({ name, arn }) => unit(name, `iam_role = "${arn}"`)),
        ),
        env: {
          ...eks.env,
          TF_VAR_token: await eks.deadToken(),
          HTTPS_PROXY: await stsByItsRealName(lab, eks),
        },
      });
      project.env.AWS_CA_BUNDLE = project.path('ca.pem');

      const plain = await project.terragrunt('plan', { cwd: 'blue-0' });
      expect(plain).toMatchObject({ exitCode: 1, output: expect.stringContaining('Unauthorized') });

      eks.forgetRequests();
      await succeed(project.tfauth('run-all plan'));
      expect(readers(eks)).toEqual(units.map(({ name, arn }) => `${name} ${arn}`));
      expect(eks.refusals()).toEqual([]);
    },
  );
});

test('units with one login share its token, and one from --auth-provider-cmd has its own', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const deploy = await addRole(eks, 'deploy');
  const guest = eks.aws.addUser('guest');
  await eks.allow(guest);
  const project = await lab.project({
    programs: ['terragrunt'],
    env: { ...eks.env, TF_VAR_token: await eks.deadToken() },
    files: {
      ...unit('shared/a'),
      ...unit('shared/b'),
      ...unit('unpinned/c'),
      ...unit('unpinned/d'),
      ...unit('guest'),
      'guest/login.json': JSON.stringify({ envs: guest.env }),
      'shared/.tfauth.yaml': JSON.stringify({
        clusters: [{ cloud: 'eks', name: eks.name, host: eks.host, roleArn: deploy.arn }],
      }),
      '.git/HEAD': '',
    },
  });
  project.write('login', '#!/bin/sh\ncat login.json 2>/dev/null || echo {}\n', 0o755);

  await succeed(project.tfauth(`run-all plan --terragrunt-auth-provider-cmd ${project.path('login')}`));

  expect(readers(eks)).toEqual([
    `a ${deploy.arn}`,
    `b ${deploy.arn}`,
    `c ${eks.user.arn}`,
    `d ${eks.user.arn}`,
    `guest ${guest.arn}`,
  ]);
  const calls = (name) => eks.aws.calls.filter(({ action }) => action === name);
  expect(calls('AssumeRole')).toHaveLength(1);
  // One search for the guest, and one for c and d together.
  expect(calls('ListClusters')).toHaveLength(2);
});
