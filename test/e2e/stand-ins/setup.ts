import { symlinkSync } from 'node:fs';
import { join } from 'node:path';

export const API_VERSION = 'client.authentication.k8s.io/v1beta1';
export const VARIABLES = 'variable "host" {}\nvariable "cluster_ca" {}\n';
const CLUSTER = 'host = var.host\ncluster_ca_certificate = var.cluster_ca';

const execOf = (line, env) => {
  const [command, ...args] = line.split(' ');
  return { command, args, env };
};

/** The arguments of a block that logs in with this command line. `sign` is `=` where `exec` is an attribute. */
export function connection(line, env = {}, sign = '') {
  const { command, args } = execOf(line, env);
  return `${CLUSTER}
    exec ${sign} {
      api_version = "${API_VERSION}"
      command     = "${command}"
      args        = ${JSON.stringify(args)}
      env         = ${JSON.stringify(env)}
    }\n`;
}

/** A kubeconfig's user that logs in with this command line. */
export function execUser(line, env = {}, apiVersion = API_VERSION) {
  const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
  return { exec: { apiVersion, interactiveMode: 'Never', ...execOf(line, variables) } };
}

export const configMap = (name, rest = '') =>
  `resource "kubernetes_config_map_v1" "${name}" {\n metadata { name = "${name}" }\n${rest}\n}\n`;

export const provisioner = (name, command, rest = '') =>
  `resource "terraform_data" "${name}" {\n provisioner "local-exec" { command = ${JSON.stringify(command)} }\n${rest}\n}\n`;

/** Puts kubectl and helm on the PATH, without the aws-iam-authenticator that is installed beside them. */
export async function addClients(lab, project) {
  const prefix = await lab.install('tools');
  for (const name of ['kubectl', 'helm']) symlinkSync(join(prefix, 'bin', name), join(project.bin, name));
}

export const announcement = (command) =>
  `tfauth: ${command.split(' ')[0]} is not installed, so tfauth answers for \`${command}\``;
