import { createAuthority } from '../../lab/certificates.ts';
import { succeed } from '../../lab/index.ts';
import type { ProjectOptions } from '../../lab/project/index.ts';
import type { Run } from '../../lab/project/run.ts';
import { startTunnel } from '../../lab/tunnel.ts';
import { provider, type Stack, WITH_TOKEN } from './stack.ts';

export interface Way {
  readonly name: string;
  readonly project?: ProjectOptions;
  /** What tfauth must name, and the cause in its report. */
  readonly says: string | RegExp;
  readonly cause?: string;
  /** Brings the fault about, and runs the command. It is called for plain Terraform, and then for tfauth. */
  run(stack: Stack, start: (command: string) => Run, isPlain: boolean): Promise<{ ended: Run }>;
}

export const DESTROY = 'destroy -auto-approve';
export const REFRESH = 'apply -refresh-only -auto-approve';
const IS_PROVIDER = 'ps -o args= -p $PPID | grep -q terraform-provider';
const TRUST = 'host = var.host, cluster_ca_certificate = var.cluster_ca';

/** A fault that is there before the command starts. */
const from =
  (arrange: (stack: Stack) => unknown, command = DESTROY): Way['run'] =>
  async (stack, start) => {
    await arrange(stack);
    return { ended: start(command) };
  };
export const connect = ({ project }: Stack, connection: string, more?: string) =>
  project.write('provider.tf', provider(connection, more));
const exec = (command: string, version = 'v1') =>
  `${TRUST}, exec = { api_version = "client.authentication.k8s.io/${version}", command = "${command}" }`;
const script = ({ project }: Stack, name: string, text: string) =>
  project.write(`${project.bin}/${name}`, `#!/bin/sh\n${text}\n`, 0o755);
const credential = (token: string, version = 'v1') =>
  JSON.stringify({
    kind: 'ExecCredential',
    apiVersion: `client.authentication.k8s.io/${version}`,
    status: { token },
  });

/** Takes the host from another configuration's state, which needs no further provider. */
export function readHostFrom(stack: Stack, name: string, more = '', host = stack.tunnel.url): void {
  const outputs = { host: { value: host, type: 'string' } };
  stack.project.write('infra.json', JSON.stringify({ version: 4, serial: 1, lineage: 'infra', outputs }));
  const settings = `backend = "local"\n config = { path = "infra.json" }\n ${more}`;
  stack.project.write('infra.tf', `data "terraform_remote_state" "${name}" {\n ${settings}\n}`);
  connect(stack, WITH_TOKEN.replace('var.host', `data.terraform_remote_state.${name}.outputs.host`));
}

function deferHost(stack: Stack): void {
  stack.project.write(
    'host.tf',
    `resource "terraform_data" "upgrade" {}
        data "external" "host" {
          program    = ["echo", jsonencode({ url = var.host })]
          depends_on = [terraform_data.upgrade]
        }`,
  );
  connect(stack, WITH_TOKEN.replace('var.host', 'data.external.host.result.url'));
}

export const EPHEMERAL_TOKEN = { 'token_override.tf': 'variable "token" { ephemeral = true }' };

/** Has the provider log in with an account of its own. Gives what takes that account's rights away. */
export async function useAccount({ eks, project }: Stack, name: string) {
  project.env.TF_VAR_token = await eks.serviceAccountToken(name);
  return () => eks.revoke(`system:serviceaccount:default:${name}`);
}

/** Holds the refresh of the release, but not tfauth's question before it. */
const HELD_REFRESH = {
  'held.tf': 'data "external" "held" { program = ["sh", "-c", "gate plan; echo {}"] }',
  'held_override.tf': 'resource "helm_release" "web" { description = length(data.external.held.result) }',
};

/** Ways in which plain Terraform loses a release too. */
export const PLAIN_WAYS: Way[] = [
  {
    name: 'the tunnel is down',
    says: 'connection refused',
    cause: 'cluster-unreachable',
    run: from(({ tunnel }) => tunnel.close()),
  },
  {
    name: 'a certificate may not list Secrets',
    says: 'User "intern" cannot list resource "secrets"',
    cause: 'kubernetes-forbidden',
    run: from((stack) => {
      const { cert, key } = stack.eks.authority.client('intern', []);
      stack.project.write('client.pem', cert + key);
      connect(stack, `${TRUST}, client_certificate = file("client.pem"), client_key = file("client.pem")`);
    }, REFRESH),
  },
  {
    name: "the block's exec command is missing",
    says: 'get-token was not found',
    cause: 'exec-plugin',
    run: from((stack) => connect(stack, exec('get-token'))),
  },
  {
    name: "the block's exec command fails",
    says: 'the vault is sealed',
    cause: 'exec-plugin',
    run: from((stack) => {
      script(stack, 'get-token', 'echo the vault is sealed >&2; exit 3');
      connect(stack, exec('get-token'));
    }, 'refresh'),
  },
  {
    name: 'session keys end in mid-run',
    says: 'the cloud login has expired',
    cause: 'cloud-credentials-expired',
    async run({ eks, project, name, at }, start, isPlain) {
      const role = eks.aws.addRole(`${name}-${isPlain}`);
      await eks.allow(role);
      const session = eks.aws.startSession(role);
      Object.assign(project.env, session.env, {
        TF_VAR_host: eks.host,
        TF_VAR_token: await eks.token(session),
      });
      return at(
        'access',
        () => start(DESTROY),
        () => eks.endSession(session),
      );
    },
  },
  {
    name: "the destroy has removed the caller's access",
    says: /answers 403.*Destroyed before that.*: terraform_data\.access/s,
    cause: 'kubernetes-forbidden',
    async run({ eks, project, name, at }, start) {
      const user = eks.aws.addUser(name);
      await eks.allow(user);
      const token = await eks.token(user);
      Object.assign(project.env, user.env, { TF_VAR_host: eks.host, TF_VAR_token: token });
      return at(
        'access',
        () => start(DESTROY),
        () => eks.revoke(user.arn),
      );
    },
  },
  {
    name: 'the host is unknown at plan',
    project: { files: { 'host.tf': 'data "external" "host" { program = ["echo", "{}"] }' } },
    says: 'data.external.host is not read until apply',
    cause: 'cluster-unconfigured',
    run: from(deferHost, 'apply -auto-approve'),
  },
  {
    name: 'the token is refused behind a SOCKS proxy',
    says: /through its proxy, refuses the provider's credentials/,
    cause: 'kubernetes-unauthorized',
    run: from(async (stack) => {
      const { lab, eks, project } = stack;
      const proxy = await startTunnel(eks.host, { socks: true });
      lab.defer(proxy.close);
      // Only the proxy knows this name.
      const route = `proxy_url = "${proxy.url}", tls_server_name = "localhost"`;
      Object.assign(project.env, { TF_VAR_host: 'https://cluster.invalid', TF_VAR_token: 'revoked' });
      connect(stack, `${WITH_TOKEN}, ${route}`);
    }),
  },

  {
    name: 'the tunnel drops in mid-destroy, under -json',
    says: 'connection refused',
    cause: 'cluster-unreachable',
    async run({ tunnel, at }, start) {
      await tunnel.open();
      return at('access', () => start(`${DESTROY} -json`), tunnel.close);
    },
  },
  {
    name: 'the tunnel drops just before the refresh, on OpenTofu',
    project: { toolset: 'tofu', files: HELD_REFRESH },
    says: 'connection refused',
    cause: 'cluster-unreachable',
    async run({ tunnel, at }, start) {
      await tunnel.open();
      return at('plan', () => start('refresh'), tunnel.close);
    },
  },
  {
    name: "the tunnel drops during the release's own destroy provisioner",
    says: 'connection refused',
    cause: 'cluster-unreachable',
    async run({ project, tunnel, at }, start) {
      const provisioner = 'provisioner "local-exec" {\n when = destroy\n command = "gate drain"\n}';
      project.write('drain_override.tf', `resource "helm_release" "web" {\n${provisioner}\n}`);
      await tunnel.open();
      return at('drain', () => start(DESTROY), tunnel.close);
    },
  },
  {
    name: "the block's exec command fails only for the provider's deletion",
    says: 'the cluster answers now',
    async run(stack, start) {
      const { project, eks, at } = stack;
      project.write('down', '');
      script(
        stack,
        'get-token',
        `[ -s down ] && ${IS_PROVIDER} && exit 1; echo '${credential(eks.staticToken)}'`,
      );
      connect(stack, exec('get-token'));
      return at(
        'access',
        () => start(`${DESTROY} -refresh=false`),
        () => project.write('down', 'yes'),
      );
    },
  },
  {
    name: 'the exec command answers in another API version',
    says: 'get-token answers in client.authentication.k8s.io/v1alpha1',
    cause: 'exec-plugin',
    run: from((stack) => {
      script(stack, 'get-token', `echo '${credential(stack.eks.staticToken, 'v1alpha1')}'`);
      connect(stack, exec('get-token', 'v1beta1'));
    }),
  },
  {
    name: 'the kubeconfig lacks the context',
    says: 'has its context "renamed"',
    cause: 'cluster-unconfigured',
    run: from((stack) => {
      stack.project.write('kubeconfig', stack.eks.kubeconfig());
      connect(stack, 'config_path = "kubeconfig", config_context = "renamed"');
    }),
  },
  {
    name: "there is no provider block, and the kubeconfig's token is revoked",
    says: '401 Unauthorized',
    cause: 'kubernetes-unauthorized',
    run: from(({ project, eks }) => {
      project.write('provider.tf', '');
      project.write('kubeconfig', eks.kubeconfig({ token: 'revoked' }));
      project.env.KUBE_CONFIG_PATH = 'kubeconfig';
    }),
  },
  {
    name: 'the CA has been rotated',
    says: /cannot be reached: .*certificate/,
    cause: 'cluster-unreachable',
    run: from(({ project }) => Object.assign(project.env, { TF_VAR_cluster_ca: createAuthority().cert })),
  },
  {
    name: 'HELM_DRIVER names another storage',
    says: "Helm's records are in secrets",
    run: from(({ project }) => Object.assign(project.env, { HELM_DRIVER: 'configmap' })),
  },
  {
    name: 'plain Terraform made the plan while the tunnel was down',
    says: /this plan would take that to mean "gone".*Make a new plan/s,
    run: from(async ({ project, tunnel }) => {
      await tunnel.close();
      await succeed(project.terraform('plan -var enabled=false -out=tfplan'));
      await tunnel.open();
    }, 'apply tfplan'),
  },
  {
    name: 'a target depends on the release',
    says: /connection refused.*interrupted the run/s,
    cause: 'cluster-unreachable',
    run: from(({ tunnel }) => tunnel.close(), `${REFRESH} -target=terraform_data.access`),
  },
  {
    name: 'the release is taken out of the configuration, with no refresh',
    says: 'connection refused',
    cause: 'cluster-unreachable',
    run: from(({ tunnel }) => tunnel.close(), 'apply -auto-approve -refresh=false -var enabled=false'),
  },
  {
    name: 'the host is unknown at the plan that a destroy makes first',
    project: { files: { 'host.tf': 'data "external" "host" { program = ["echo", "{}"] }' } },
    says: 'data.external.host is not read until apply',
    cause: 'cluster-unconfigured',
    run: from(deferHost),
  },
  {
    name: 'the tunnel drops while the exec command runs, behind a version manager',
    says: 'connection refused',
    cause: 'cluster-unreachable',
    async run(stack, start, isPlain) {
      const { project, eks, tunnel, at } = stack;
      script(stack, 'get-token', `${IS_PROVIDER} && gate exec; echo '${credential(eks.staticToken)}'`);
      connect(stack, exec('get-token'));
      // It passes no signal on.
      const real = (await project.run(['sh', '-c', 'command -v terraform'])).stdout.trim();
      if (!isPlain) script(stack, 'terraform', `${real} "$@"; exit $?`);
      await tunnel.open();
      return at('exec', () => start(`${DESTROY} -refresh=false`), tunnel.close);
    },
  },
  {
    name: "other instances of the host's resources are replaced",
    says: 'connection refused',
    cause: 'cluster-unreachable',
    project: {
      files: {
        'site.tf': `resource "terraform_data" "green" { input = "https://green.invalid" }
          resource "terraform_data" "blue" {
            for_each = { a = var.host, b = "https://b.invalid" }
            input    = each.value
          }`,
        'provider.tf': provider(
          WITH_TOKEN.replace('var.host', '[terraform_data.blue["a"].output, terraform_data.green.input][0]'),
        ),
      },
    },
    run: from(
      ({ tunnel }) => tunnel.close(),
      `apply -auto-approve '-replace=terraform_data.blue["b"]' -replace=terraform_data.green`,
    ),
  },
  {
    name: 'a move is pending, and the host comes from a new data source',
    project: { files: { 'moved.tf': 'resource "terraform_data" "old" {}' } },
    says: /connection refused.*Nothing was run/s,
    cause: 'cluster-unreachable',
    run: from((stack) => {
      const moved = 'moved {\n from = terraform_data.old\n to = terraform_data.new\n}';
      stack.project.write('moved.tf', `resource "terraform_data" "new" {}\n${moved}`);
      readHostFrom(stack, 'infra');
      return stack.tunnel.close();
    }, REFRESH),
  },
  {
    name: 'a saved plan reads the host only as it is applied',
    says: 'connection refused',
    cause: 'cluster-unreachable',
    run: from(async (stack) => {
      readHostFrom(stack, 'infra', 'depends_on = [terraform_data.upgrade]');
      stack.project.write('upgrade.tf', 'resource "terraform_data" "upgrade" {}');
      await stack.tunnel.close();
      await succeed(stack.project.terraform('plan -refresh=false -var enabled=false -out=tfplan'));
    }, 'apply tfplan'),
  },
  {
    name: 'the token is revoked behind a source that is named "tunnel"',
    says: '401 Unauthorized',
    cause: 'kubernetes-unauthorized',
    run: from((stack) => {
      readHostFrom(stack, 'tunnel');
      stack.project.env.TF_VAR_token = 'revoked';
    }),
  },
  {
    name: 'a kubeconfig acts as a user who has no rights',
    says: /User "intern" cannot list.*has just answered.*state rm/s,
    cause: 'kubernetes-forbidden',
    run: from((stack) => {
      const user = { token: stack.eks.staticToken, as: 'intern', 'as-groups': ['a', 'b'] };
      stack.project.write('kubeconfig', stack.eks.kubeconfig(user));
      connect(stack, 'config_path = "kubeconfig"');
    }, `${DESTROY} -refresh=false`),
  },
  {
    name: 'the destroy has removed the access of a token in an ephemeral variable',
    project: { files: EPHEMERAL_TOKEN },
    says: /hides it: .*cannot list resource "secrets".*interrupted the run/s,
    cause: 'kubernetes-forbidden',
    async run(stack, start, isPlain) {
      const revoke = await useAccount(stack, `${stack.name}-${isPlain}`);
      return stack.at('access', () => start(DESTROY), revoke);
    },
  },
];
