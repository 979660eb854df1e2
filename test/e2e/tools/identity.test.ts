import { utimesSync } from 'node:fs';
import { expect } from 'vitest';
import { CLOUD_SCOPE, EMAIL_SCOPE } from '../../lab/google/directory.ts';
import { startGke } from '../../lab/google/gke.ts';
import { test } from '../../lab/index.ts';
import { kubeconfigWith } from '../kubeconfigs/setup.ts';
import { linesOfTfauth, ONE_PASS, tokenFor } from '../stories/common.ts';
import { AS_ROLE, configMapsIn, eksWithRole, KUBECTL, VARIABLES } from './setup.ts';

/** The provisioners wait side by side, and one that is refused does not stop the others. */
const provisioners = (commands) =>
  Object.entries(commands)
    .map(
      ([name, { command, shell = 'sh', environment = '{}' }]) => `
resource "terraform_data" "${name}" {
  provisioner "local-exec" {
    interpreter = ["${shell}", "-c"]
    environment = ${environment}
    on_failure  = continue
    command     = "${command} create configmap ${name}"
  }
}`,
    )
    .join('');

const hasReached = (project, names) => () => names.every((name) => project.gate(name).isReached());

async function outlastAll(project, run, cluster, names) {
  await run.until(hasReached(project, names));
  await cluster.expireTokens();
  for (const name of names) project.gate(name).open();
  return run;
}

test("a token that no state holds is renewed as its source's role, and a script's token as nobody else", async ({
  lab,
}) => {
  const eks = await eksWithRole(lab);
  const [alice, bob] = [eks.aws.addUser('alice'), eks.aws.addUser('bob')];
  for (const user of [alice, bob]) await eks.allow(user);
  const token = '${ephemeral.aws_eks_cluster_auth.this.token}';
  const fetch = "tfauth token eks --cluster-name prod | sed 's/.*token.:.//; s/.}}//'";
  const keys = (user) =>
    Object.entries(user.env)
      .map(([name, value]) => `${name}=${value}`)
      .join(' ');
  const commands = {
    flag: { command: `gate flag; ${KUBECTL} --token ${token}` },
    // bash becomes its last command, so that no process shows what Terraform ran.
    replaced: { shell: 'bash', command: `gate replaced; ${KUBECTL} --token ${token}` },
    variable: { environment: `{ T = "${token}" }`, command: `gate variable; ${KUBECTL} --token=$T` },
    alice: { shell: 'bash', command: `T=$(${keys(alice)} ${fetch}); gate alice; ${KUBECTL} --token $T` },
    bob: { command: `export ${keys(bob)}; T=$(${fetch}); gate bob; ${KUBECTL} --token $T` },
  };
  const project = await lab.project({
    files: {
      'main.tf': VARIABLES + AS_ROLE.replace('data "', 'ephemeral "') + provisioners(commands),
      'ca.pem': eks.ca,
    },
    programs: ['tools'],
    env: eks.env,
  });
  const run = project.tfauth(`${ONE_PASS} --strict apply -auto-approve`);
  const result = await outlastAll(project, run, eks, Object.keys(commands));

  const creators = eks.requests().filter(({ verb, status }) => verb === 'create' && status === 201);
  expect(Object.fromEntries(creators.flatMap(({ name, user }) => (name ? [[name, user]] : [])))).toEqual({
    flag: eks.role.arn,
    replaced: eks.role.arn,
    variable: eks.role.arn,
    bob: bob.arn,
  });
  expect(result.output).toMatch(/terraform_data.alice \(local-exec\): error: .*Unauthorized/);
  expect(linesOfTfauth(result)).toEqual([
    expect.stringMatching(/cannot renew the expired token of kubectl for https:.*: it is for \S+alice, but/),
  ]);
});

test("the user's own kubeconfig is renewed for a proven principal or an entry, and is not changed", async ({
  lab,
}) => {
  const gke = await startGke(lab);
  const other = gke.google.serviceAccount('other');
  await gke.grant(other.email);
  const main = `data "google_client_config" "this" {}
resource "terraform_data" "object" {
  input = data.google_client_config.this.access_token
  provisioner "local-exec" { command = "gate; kubectl create configmap $NAME" }
}`;
  const cases = [
    { name: 'control', account: gke.account, program: 'terraform' },
    { name: 'proven', account: gke.account },
    { name: 'stranger', account: other },
    { name: 'entry', account: other, entry: `host: ${gke.host}, credentialsFile: other.json` },
  ];
  const started = await Promise.all(
    cases.map(async ({ name, account, program = `tfauth ${ONE_PASS}`, entry }) => {
      const project = await lab.project({
        files: { 'main.tf': main, 'other.json': other.json },
        programs: ['tools', 'google'],
        env: { ...gke.env, NAME: name },
      });
      if (entry) project.write('.tfauth.yaml', `version: 1\nclusters:\n  - { cloud: gke, ${entry} }\n`);
      const path = `${project.home}/.kube/config`;
      const { directory, calls } = gke.google;
      const { token } = directory.issue(directory.accounts.get(account.email), [CLOUD_SCOPE, EMAIL_SCOPE]);
      const text = gke.kubeconfig({ token });
      project.write(path, text);
      utimesSync(path, 0, 0);
      const run = project.run(`${program} apply -auto-approve`);
      await run.until(project.gate().isReached);
      const isIdentified = () => calls.some(({ headers }) => headers.authorization?.includes(token));
      if (name !== 'control') await run.until(isIdentified);
      // Google no longer says whose it was by the time that kubectl is called.
      gke.google.expire(token);
      return { project, run, path, text };
    }),
  );
  for (const { project } of started) project.gate().open();
  const results = await Promise.all(started.map(({ run }) => run));

  expect(results.map(({ exitCode }) => exitCode)).toEqual([1, 0, 1, 0]);
  expect(await configMapsIn(gke)).toEqual(['entry', 'proven']);
  expect(gke.requests().find(({ name }) => name === 'entry').user).toBe(other.email);
  expect(results[2].stderr).toContain(
    `it is for ${other.email}, but provider "google" logs in as ${gke.account.email}`,
  );
  for (const { project, path, text } of started) expect(project.read(path)).toBe(text);
});

test("before a remote state is saved, a written kubeconfig is its source's, and a token that a script fetched is nobody's", async ({
  lab,
}) => {
  const eks = await eksWithRole(lab);
  const viewer = eks.aws.addRole('viewer');
  await eks.allow(viewer, 'read');
  const alice = eks.aws.startSession(viewer);
  const commands = {
    written: { command: 'gate written; kubectl --kubeconfig ${local_sensitive_file.it.filename}' },
    fetched: { command: 'sh fetched.sh ${var.host} ${local_sensitive_file.it.filename}' },
  };
  const main = `${eks.aws.addBucket().backend()}\n${VARIABLES}${AS_ROLE}
resource "local_sensitive_file" "it" {
  filename = "\${path.module}/\${var.namespace}.yaml"
  content  = ${kubeconfigWith('data.aws_eks_cluster_auth.this.token')}
}${provisioners(commands)}`;
  const project = await lab.project({
    files: {
      'main.tf': main,
      'ca.pem': eks.ca,
      'fetched.sh':
        'gate fetched; kubectl -s $1 --certificate-authority ca.pem --token $(cat fetched) $3 $4 $5',
    },
    programs: ['tools', 'local'],
    env: { ...eks.env, TF_STATE_PERSIST_INTERVAL: '3600' },
  });
  const run = project.tfauth(`${ONE_PASS} apply -auto-approve`);
  await run.until(project.gate('fetched').isReached);
  project.write('fetched', await tokenFor(eks, alice));
  // STS no longer says whose it was.
  eks.aws.endSession(alice);
  const result = await outlastAll(project, run, eks, Object.keys(commands));

  expect(result.output).toMatch(/terraform_data.fetched \(local-exec\): error: .*Unauthorized/);
  expect([await configMapsIn(eks), eks.identities()]).toEqual([['written'], [eks.role.arn]]);
});
