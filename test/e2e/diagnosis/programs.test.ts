import { expect } from 'vitest';
import { test } from '../../lab/index.ts';
import { diagnose } from '../diagnosis.ts';
import { tokenFor } from '../stories/common.ts';

const APPLY = 'apply -auto-approve';

test('two refused provisioners each get their own identity, and none is made up while STS is down', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const names = ['alice', 'bob'];
  const users = names.map((name) => eks.aws.addUser(name));
  const main = `
    resource "terraform_data" "step" {
      for_each = toset(${JSON.stringify(names)})
      provisioner "local-exec" { command = "kubectl --kubeconfig \${each.key}.yaml create configmap \${each.key}" }
    }`;
  const project = await lab.project({ files: { 'main.tf': main }, env: eks.env, programs: ['tools'] });
  for (const [at, name] of names.entries())
    project.write(`${name}.yaml`, eks.kubeconfig({ token: await tokenFor(eks, users[at]) }));

  const { said, causes } = await diagnose(project, `${APPLY} -no-color`);
  const blocks = said.split(/^(?=A program was refused)/m).slice(1);
  const namesIn = (block) =>
    [...block.matchAll(/step\["(\w+)"\]|principal +\S+\/(\w+)/g)].map((it) => it[1] ?? it[2]);
  expect(blocks.map(namesIn).sort()).toEqual(names.map((name) => [name, name]));
  expect(causes).toEqual(['other', 'other']);

  eks.aws.fail('down');
  const blind = await diagnose(project, APPLY);
  expect(blind.prose).toContain('STS');
  expect(blind.prose).not.toMatch(/does not know this identity|Nothing needs fixing|create-access-entry/);
});
