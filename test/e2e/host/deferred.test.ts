import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { TF_ENCRYPTION } from '../encryption.ts';
import { linesOfTfauth } from '../stories/common.ts';
import {
  APPLY,
  CLUSTER,
  changesIn,
  colourIn,
  deployed,
  expectStoredHost,
  HELM,
  KUBERNETES,
  NO_HOST,
  said,
} from './setup.ts';

const manifest = (name) => `{
  apiVersion = "v1"
  kind       = "ConfigMap"
  metadata   = { name = "${name}", namespace = "default" }
  data       = { colour = var.colour }
}`;
const MANIFEST = `resource "kubernetes_manifest" "extra" {\n  manifest = ${manifest('extra')}\n}\n`;
const RETIRED = `resource "kubernetes_config_map_v1" "retired" {
  metadata { name = "retired" }
  depends_on = [module.eks]
}\n`;

/** Even the name for its token is deferred, so the plugin knows nothing while planning. */
const KUBECTL = `terraform {
  required_providers {
    kubectl = { source = "alekc/kubectl" }
  }
}
data "aws_eks_cluster_auth" "by_id" { name = data.aws_eks_cluster.this.id }
provider "kubectl" {
  host                   = local.host
  cluster_ca_certificate = local.ca
  token                  = data.aws_eks_cluster_auth.by_id.token
  load_config_file       = false
}
resource "kubectl_manifest" "flags" {
  yaml_body = yamlencode(${manifest('flags')})
}\n`;

/** OpenTofu's provider `for_each`, with an ephemeral token. */
const INSTANCES = `ephemeral "aws_eks_cluster_auth" "this" { name = data.aws_eks_cluster.this.id }
provider "kubernetes" {
  alias                  = "each"
  for_each               = toset(["flags", "unused"])
  host                   = local.host
  cluster_ca_certificate = local.ca
  token                  = ephemeral.aws_eks_cluster_auth.this.token
}
resource "kubernetes_config_map_v1" "flags" {
  provider = kubernetes.each["flags"]
  metadata { name = "flags" }
  data = { colour = var.colour }
}\n`;

/** Its first apply has ended before any of its output arrives, as when tfauth runs on a busy machine. */
const LATE_OUTPUT = `#!/bin/sh
[ "$1" = apply ] && mkdir "$HOME/applied" 2>/dev/null || exec terraform "$@"
output=$(terraform "$@" 2>&1)
code=$?
(sleep 1; printf '%s\\n' "$output") &
exit $code
`;

const upgrade = (project, version, colour = 'blue') =>
  Object.assign(project.env, { TF_VAR_kubernetes_version: version, TF_VAR_colour: colour });

test('an upgrade in place shows and makes only the real changes', async ({ lab }) => {
  const { eks, project } = await deployed(lab, { 'apps.tf': KUBERNETES + HELM, 'more.tf': RETIRED });
  project.write('more.tf', MANIFEST);
  const files = project.list();
  upgrade(project, '1.34', 'green');
  expect((await project.terraform('plan')).output).toMatch(NO_HOST);

  const planned = await project.tfauth('plan -detailed-exitcode -out=../tfplan');

  expectStoredHost(planned, 2);
  expect(changesIn(planned)).toEqual([
    'kubernetes_config_map_v1.retired destroyed',
    'kubernetes_config_map_v1.settings updated',
    'kubernetes_manifest.extra created',
    `${CLUSTER} updated`,
  ]);
  expect(project.list()).toEqual(files);
  await succeed(project.terraform('apply ../tfplan'));
  expect([eks.record.version, await colourIn(eks), await colourIn(eks, 'extra')]).toEqual([
    '1.34',
    'green',
    'green',
  ]);
  expect(await eks.admin.get('/api/v1/namespaces/default/configmaps/retired')).toBeUndefined();

  const healthy = await project.tfauth('plan -detailed-exitcode');
  expect([healthy.exitCode, linesOfTfauth(healthy)]).toEqual([0, []]);

  upgrade(project, '1.35', 'red');
  project.write('../late/terraform', LATE_OUTPUT, 0o755);
  const late = { env: { TFAUTH_BINARY: project.path('../late/terraform') } };
  expectStoredHost(await project.tfauth(`${APPLY} -no-color`, late));
  expect([eks.record.version, await colourIn(eks)]).toEqual(['1.35', 'red']);
  expect(eks.identities()).toEqual([eks.user.arn]);
});

test.for([
  ['tofu', INSTANCES, { TF_ENCRYPTION: TF_ENCRYPTION.replace('plan {', 'state {') }],
  ...repeats(['current', KUBECTL]),
])(
  'one apply upgrades the cluster and changes its objects, once that is approved, on %s',
  async ([toolset, more, env], { lab }) => {
    const { eks, project } = await deployed(lab, { 'apps.tf': KUBERNETES + more }, { toolset, env });
    upgrade(project, '1.34', 'green');
    expect((await project.terraform('plan')).exitCode).toBe(1);

    const run = project.tfauth('apply', { interactive: true });
    await run.until('Enter a value');
    expect([eks.record.version, await colourIn(eks)]).toEqual(['1.33', 'blue']);
    run.write('yes\n');

    expectStoredHost(await run);
    expect([eks.record.version, await colourIn(eks), await colourIn(eks, 'flags')]).toEqual([
      '1.34',
      'green',
      'green',
    ]);
    expect(eks.identities()).toEqual([eks.user.arn]);
  },
);

test('helm alone keeps its release through an upgrade, and a destroy removes it', async ({ lab }) => {
  const { eks, project } = await deployed(lab, { 'apps.tf': HELM });
  upgrade(project, '1.34');
  const plain = await project.terraform('plan');
  expect([plain.exitCode, changesIn(plain)]).toEqual([0, ['helm_release.web created', `${CLUSTER} updated`]]);
  // An apply that failed before its deferred read leaves the state so.
  await succeed(project.terraform('state rm data.aws_eks_cluster.this'));

  const applied = await project.tfauth(`${APPLY} -json`);

  expectStoredHost(applied);
  const events = applied.stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const planned = events.filter(({ type, change }) => type === 'planned_change' && change.action !== 'read');
  expect([planned.map(({ change }) => change.resource.addr), eks.record.version]).toEqual([
    [CLUSTER],
    '1.34',
  ]);

  // A destroy replaces nothing, whatever the configuration asks for.
  project.env.TF_VAR_role = 'another';
  const destroyed = await succeed(project.tfauth('destroy -auto-approve -target=helm_release.web'));
  expect(changesIn(destroyed)).toEqual(['helm_release.web destroyed']);
  expect(await eks.admin.get('/api/v1/namespaces/default/configmaps/web')).toBeUndefined();
});

test.for(repeats('older'))(
  'Terraform 1.5 is told to save a plan, which works (%s)',
  async (toolset, { lab }) => {
    const apps = KUBERNETES + HELM.replace('kubernetes = {', 'kubernetes {');
    const { eks, project } = await deployed(lab, { 'apps.tf': apps }, { toolset });
    upgrade(project, '1.34', 'green');

    const refused = await project.tfauth(APPLY);
    expect([refused.exitCode, eks.record.version]).toEqual([1, '1.33']);
    expect(said(refused)).toContain('Run "tfauth plan -out=tfplan", and then "tfauth apply tfplan"');

    expectStoredHost(await project.tfauth('plan -out=tfplan'));
    await succeed(project.tfauth('apply tfplan'));
    expect([eks.record.version, await colourIn(eks)]).toEqual(['1.34', 'green']);
  },
);
