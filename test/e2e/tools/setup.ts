import { ACCOUNT } from '../../lab/aws/index.ts';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';

/** For a project with `VARIABLES` and the file `ca.pem`. */
export const KUBECTL = 'kubectl --server ${var.host} --certificate-authority ca.pem';

export const VARIABLES = `variable "host" {}
variable "cluster_ca" {}
variable "namespace" { default = "default" }
`;

/** The role's ARN is computed, so that tfauth has to ask Terraform for it. */
export const AS_ROLE = `variable "account" { default = "${ACCOUNT}" }
provider "aws" {
  assume_role {
    role_arn = "arn:aws:iam::\${var.account}:role/deploy"
  }
}
data "aws_eks_cluster_auth" "this" {
  name = "prod"
}
`;

/** A cluster that knows the role `deploy`, and not the keys in the environment, which may assume it. */
export async function eksWithRole(lab) {
  const eks = await lab.eks();
  const base = eks.aws.addUser('ci');
  const role = eks.aws.addRole('deploy', { trusts: [base] });
  await eks.allow(role);
  return { ...eks, role, env: { ...eks.env, ...base.env } };
}

/** A cluster of each cloud, the user that it knows, and the HCL that gives that user's token. */
export const CLOUDS = {
  async EKS(lab) {
    const cluster = await eksWithRole(lab);
    return {
      cluster,
      user: cluster.role.arn,
      source: AS_ROLE,
      token: 'data.aws_eks_cluster_auth.this.token',
    };
  },
  async GKE(lab) {
    const cluster = await startGke(lab);
    const source = 'data "google_client_config" "this" {}';
    const token = 'data.google_client_config.this.access_token';
    return { cluster, user: cluster.account.email, source, token, programs: ['google'] };
  },
  async AKS(lab) {
    const cluster = await startAks(lab);
    const { azure, application } = cluster;
    const env = { ...azure.login.github(application), TF_VAR_token: azure.token(application).token };
    return { cluster, user: application.objectId, source: 'variable "token" {}', token: 'var.token', env };
  },
};

export async function configMapsIn(cluster, namespace = 'default') {
  const { items } = await cluster.admin.get(`/api/v1/namespaces/${namespace}/configmaps`);
  return items.map(({ metadata }) => metadata.name).sort();
}

export function addNamespace(cluster, name) {
  return cluster.admin.post('/api/v1/namespaces', { metadata: { name } });
}
