import { describe, expect, test } from 'vitest';
import { redact } from '../../src/base/redact.ts';
import { DEFAULT_SETTINGS } from '../../src/base/settings/index.ts';
import { checkOffline } from '../../src/doctor/offline.ts';
import { suggestionsFor } from '../../src/doctor/suggest/index.ts';
import { PLACEHOLDER } from '../../src/terragrunt/unit-files.ts';
import { sourcesOf } from '../run/support.ts';

const HOST = 'https://cluster.example';
const kubernetes = (token, more = '') =>
  `provider "kubernetes" {\nhost = "${HOST}"\ntoken = ${token}\n${more}\n}\n`;
const EKS_TOKEN = 'data.aws_eks_cluster_auth.it.token';
const EKS_SOURCE = 'data "aws_eks_cluster_auth" "it" { name = "prod" }\n';
const onEks = (aws, block = kubernetes(EKS_TOKEN)) => `provider "aws" {\n${aws}\n}\n${EKS_SOURCE}${block}`;
const role = (more = '') => `assume_role {\nrole_arn = "arn:r"\n${more}\n}\n`;

/** The first block's suggestion on one line, or why there is none. */
async function suggest(texts, { env = {}, clusters = [], online = {}, lockFile = '' } = {}) {
  const sources = { ...sourcesOf(typeof texts === 'string' ? { '': texts } : texts), lockFile };
  const settings = { ...DEFAULT_SETTINGS, clusters };
  const { rows } = await checkOffline(sources, 'terraform', { folder: '/project', env, settings });
  const [{ exec, reason }] = await suggestionsFor([{ ...rows[0], ...online }], true);
  // What doctor prints is redacted.
  return exec ? redact(exec).replace(/\s+/g, ' ') : `none: ${reason}`;
}

const none = (why) => expect.stringMatching(new RegExp(`^none: .*${why}`));
const has = (text) => expect.stringContaining(text);

describe('on EKS', () => {
  test.for([
    [
      `region = var.region\nprofile = "ci"\n${role()}`,
      has('"--cluster-name", "prod", "--region", var.region, "--profile", "ci", "--role-arn", "arn:r"]'),
    ],
    [
      role('session_name = "ci"\nexternal_id = var.id'),
      has(
        '"aws-iam-authenticator" args = ["token", "--cluster-id", "prod", "--role", "arn:r", "--session-name", "ci", "--external-id", var.id]',
      ),
    ],
    [`profile = "ci"\n${role('session_name = "ci"')}`, has('AWS_PROFILE = "ci" AWS_ACCESS_KEY_ID = ""')],
    [
      'access_key = var.id\nsecret_key = var.key\nprofile = "ignored"',
      has(
        '"prod"] env = { AWS_ACCESS_KEY_ID = var.id AWS_SECRET_ACCESS_KEY = var.key AWS_SESSION_TOKEN = "" }',
      ),
    ],
    ['shared_config_files = ["conf"]', has('AWS_CONFIG_FILE = "conf"')],
    ['shared_credentials_files = ["~/keys"]', has('AWS_SHARED_CREDENTIALS_FILE = pathexpand("~/keys")')],
    ['shared_config_files = [pathexpand("~/conf")]', has('AWS_CONFIG_FILE = pathexpand("~/conf")')],
    [`https_proxy = "http://me:\${var.password}@proxy"`, has(`"http://me:\${var.password}@proxy"`)],
    [`https_proxy = "http://me:\${lower("written-out")}@proxy"`, none('https_proxy .* written out')],
    [
      'assume_role_with_web_identity {\nrole_arn = "arn:w"\nweb_identity_token_file = "jwt"\n}',
      has('AWS_ROLE_ARN = "arn:w" AWS_WEB_IDENTITY_TOKEN_FILE = "jwt" AWS_ACCESS_KEY_ID = ""'),
    ],
    [
      'dynamic "assume_role" {\nfor_each = var.roles\ncontent { role_arn = assume_role.value }\n}',
      none('differs from one instance'),
    ],
    [`profile = var.${PLACEHOLDER}`, none('Terragrunt fills in')],
    [role() + role(), none('chain of roles')],
    [role('policy_arns = ["arn:p"]'), none('policy_arns')],
    [role('tags = { team = "a" }'), none('tags')],
    ['shared_config_files = ["a", "b"]', none('several shared_config_files')],
    ['access_key = var.id\nsecret_key = "written-out"', none('secret_key .* written out')],
    ['https_proxy = "http://me:written-out@proxy"', none('https_proxy .* written out')],
  ])('the provider has %j', async ([aws, expected]) => {
    const text = await suggest(onEks(aws));
    expect(text).toEqual(expected);
    expect(text).not.toContain('written-out');
  });

  test('a provider before version 4 does not put its profile first', async () => {
    const lockFile = 'provider "registry.terraform.io/hashicorp/aws" {\n  version = "3.76.0"\n}\n';
    expect(await suggest(onEks('profile = "ci"'), { lockFile })).toEqual(none('before version 4'));
  });

  test("users' text stays text", async () => {
    const clusters = [{ cloud: 'eks', host: HOST, name: 'a"\n}', profile: `\${file("x")}` }];
    expect(await suggest(kubernetes('var.token'), { clusters })).toEqual(
      has(String.raw`"a\"\u000a}", "--profile", "\u0024{file(\"x\")}"]`),
    );
  });
});

test.for([
  ['helm 2', `provider "helm" {\nkubernetes {\ntoken = ${EKS_TOKEN}\n}\n}`, /^exec \{/],
  ['helm 3', `provider "helm" {\nkubernetes = { token = ${EKS_TOKEN} }\n}`, /^exec = \{/],
  [
    'kubectl',
    `provider "kubectl" {\nhost = "h"\ntoken = ${EKS_TOKEN}\n}`,
    /^load_config_file = false exec \{/,
  ],
  [
    'a token that may be null',
    kubernetes(`var.on ? ${EKS_TOKEN} : null`),
    /^dynamic "exec" \{ for_each = .*var\.on/,
  ],
  ['one of two tokens', kubernetes(`coalesce(var.token, ${EKS_TOKEN})`), /^none: .*cannot tell whose/],
  ['a second login', kubernetes(EKS_TOKEN, 'client_certificate = var.pem'), /^none: .*another login/],
  [
    'kustomization',
    `provider "kustomization" { kubeconfig_raw = ${EKS_TOKEN} }`,
    /^none: .*takes no exec plugin/,
  ],
  ['a fixed token', kubernetes('"static"'), /^none: It needs no exec block/],
])('the form for %s', async ([, block, expected]) => {
  expect(await suggest(onEks('', block))).toMatch(expected);
});

describe('across modules', () => {
  const child = `variable "where" {}\n${EKS_SOURCE}${kubernetes(EKS_TOKEN)}`;
  const root = (aws) =>
    `provider "aws" {\n${aws}\n}\nmodule "app" {\nsource = "./app"\nwhere = var.region\n}\n`;

  test.for([
    ['region = var.region\nprofile = "ci"', has('"--region", var.where, "--profile", "ci"')],
    ['profile = var.profile', none('profile .* computed in the root module')],
    [
      'access_key = var.region\nsecret_key = local.key\n}\nlocals {\nkey = "written-out"',
      none('written out'),
    ],
  ])('the root provider has %j', async ([aws, expected]) => {
    expect(await suggest({ '': root(aws), app: child })).toEqual(expected);
  });

  test("a module's token has the name that the module was given", async () => {
    const texts = {
      '': `module "eks" {\nsource = "./eks"\nname = var.cluster\n}\n${kubernetes('module.eks.token')}`,
      eks: `variable "name" {}\n${EKS_SOURCE.replace('"prod"', 'var.name')}output "token" { value = ${EKS_TOKEN} }`,
    };
    expect(await suggest(texts)).toEqual(has('"--cluster-name", var.cluster]'));
  });
});

test("a variable's token has an identity only by a pin, or if tfauth mints it", async () => {
  const text = onEks(role(), kubernetes('var.token'));
  const entry = { cloud: 'eks', host: HOST, name: 'prod' };
  expect(await suggest(text)).toEqual(none('Pin the identity'));
  expect(await suggest(text, { clusters: [entry] })).toEqual(none('Pin the identity'));
  expect(await suggest(text, { clusters: [{ ...entry, roleArn: 'arn:pin' }] })).toEqual(
    has('"--role-arn", "arn:pin"]'),
  );
  expect(await suggest(text, { clusters: [{ ...entry, tokenEnv: 'TF_VAR_token' }] })).toEqual(has('"prod"]'));
});

describe('on GKE', () => {
  const onGke = (google) =>
    `provider "google" {\n${google}\n}\ndata "google_client_config" "it" {}\n${kubernetes('data.google_client_config.it.access_token')}`;

  test.for([
    ['', {}, has('["--use_application_default_credentials"] }')],
    ['credentials = file(var.key)', {}, has('GOOGLE_APPLICATION_CREDENTIALS = pathexpand(var.key)')],
    [
      'impersonate_service_account = "b"\nimpersonate_service_account_delegates = ["a"]',
      {},
      has('["--impersonate_service_account", join(",", ["a", "b"])]'),
    ],
    ['', { GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: 'b' }, has('["--impersonate_service_account", "b"]')],
    ['credentials = var.key', {}, has('["token", "gke"] env = { GOOGLE_CREDENTIALS = var.key }')],
    ['', { GOOGLE_CREDENTIALS: '{}' }, has('["token", "gke"] }')],
    ['credentials = "{\\"private_key\\": 1}"', {}, none('written out')],
    ['access_token = var.token', {}, none('fixed access token')],
  ])('the provider has %j, with %j', async ([google, env, expected]) => {
    expect(await suggest(onGke(google), { env })).toEqual(expected);
  });

  test("another account's token keeps its scopes, which decide its name in the cluster", async () => {
    const text = (scopes) =>
      `data "google_service_account_access_token" "it" {\ntarget_service_account = "b"\nscopes = ${scopes}\n}\n${kubernetes('data.google_service_account_access_token.it.access_token')}`;
    expect(await suggest(text('["userinfo-email", "cloud-platform"]'))).toEqual(
      has('["--impersonate_service_account", "b"]'),
    );
    expect(await suggest(text('["cloud-platform"]'))).toEqual(
      has('"b", "--scopes", "https://www.googleapis.com/auth/cloud-platform"]'),
    );
  });
});

describe('on AKS', () => {
  const onAks = (azurerm) => `provider "azurerm" {\n${azurerm}\n}
    data "azurerm_kubernetes_cluster" "it" {}
    provider "kubernetes" {
      host               = data.azurerm_kubernetes_cluster.it.kube_config[0].host
      client_certificate = data.azurerm_kubernetes_cluster.it.kube_config[0].client_certificate
    }`;
  const application = { ARM_TENANT_ID: 't', ARM_CLIENT_ID: 'c' };
  const github = { ...application, ACTIONS_ID_TOKEN_REQUEST_URL: 'https://job.example' };

  test.for([
    [
      'client_id = var.id\nclient_secret = var.secret',
      application,
      has('"spn"] env = { ARM_CLIENT_ID = var.id ARM_CLIENT_SECRET = var.secret }'),
    ],
    [
      'environment = "china"',
      { ...application, ARM_CLIENT_SECRET: 'hidden' },
      has('"spn", "--environment", "AzureChinaCloud"] }'),
    ],
    ['use_oidc = true', github, has('"workloadidentity"] }')],
    ['use_oidc = true', { ...github, AZURE_CLIENT_ID: 'other' }, has('["token", "aks"]')],
    ['use_oidc = var.ci', github, has('["token", "aks"] env = { ARM_USE_OIDC = var.ci }')],
    ['use_msi = true', {}, has('"msi"]')],
    ['subscription_id = var.id', {}, has('"azurecli", "--subscription", var.id]')],
    ['client_secret = "written-out"', application, none('written out')],
  ])('the provider has %j, with %j', async ([azurerm, env, expected]) => {
    expect(await suggest(onAks(azurerm), { env, online: { authentication: 'AKS token' } })).toEqual(expected);
  });

  test('only the cluster can show that it uses Entra ID', async () => {
    expect(await suggest(onAks(''))).toEqual(none('only if its cluster uses Entra ID'));
    expect(await suggest(onAks(''), { online: { accepted: true } })).toEqual(none('its certificate works'));
  });
});
