import type { Toolset } from '../../lab/programs/sets.ts';

/** `manifest` is the part of the kubernetes provider that reads its configuration in a way of its own. */
export type Kind = 'kubernetes' | 'manifest' | 'helm' | 'kubectl';

export const APPLY = 'apply -auto-approve';
export const CLUSTER = 'host = var.host\ncluster_ca_certificate = var.cluster_ca';
export const TOKEN = `${CLUSTER}\ntoken = var.token`;
export const CHART = { chart: 'charts/web' };

export const HEAD = `
terraform {
  required_providers {
    kubectl = { source = "alekc/kubectl" }
  }
}
variable "host" {}
variable "cluster_ca" {}
variable "token" { default = null }
variable "nothing" { default = null }
`;

/** An aliased provider block with these arguments, and one object that it manages, both called `name`. */
export function block(toolset: Toolset, kind: Kind, name: string, lines: string): string {
  const provider = kind === 'manifest' ? 'kubernetes' : kind;
  const isHelm3 = toolset === 'current' || toolset === 'tofu';
  const nested = isHelm3
    ? `kubernetes = {\n${lines.replace(/^(\s*exec) \{/m, '$1 = {')}\n}`
    : `kubernetes {\n${lines}\n}`;
  const object = `{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "${name}", namespace = "default" } }`;
  const [type, body] = {
    kubernetes: ['kubernetes_config_map_v1', `metadata { name = "${name}" }`],
    manifest: ['kubernetes_manifest', `manifest = ${object}`],
    helm: [
      'helm_release',
      `name = "${name}"\nchart = "./chart"\nwait = false\ndisable_openapi_validation = true`,
    ],
    kubectl: ['kubectl_manifest', `yaml_body = yamlencode(${object})`],
  }[kind];
  return `
provider "${provider}" {
alias = "${name}"
${kind === 'helm' ? nested : lines}
}
resource "${type}" "${name}" {
provider = ${provider}.${name}
${body}
}
`;
}
