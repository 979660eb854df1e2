import { expect, test } from 'vitest';
import { missingGrantsOf } from '../../../src/diagnosis/evidence/checks/grants.ts';
import { configurationOf } from '../../run/support.ts';

const ROLE = 'arn:aws:iam::111122223333:role/ci';
const ACCOUNT = 'ci@shop.iam.gserviceaccount.com';
const APPLICATION = 'deploy (object ID 0a1b-2c)';
const ENTRY = 'aws_eks_access_entry.a';
const MEMBER = 'google_project_iam_member.a';
const ASSIGNMENT = 'azurerm_role_assignment.a';

async function queryOf(texts, changes, stored = []) {
  const asked = [];
  return {
    asked,
    context: { configuration: await configurationOf(texts) },
    state: async () => stored.map((address) => ({ address })),
    async preview(targets) {
      asked.push(targets);
      return { changes };
    },
  };
}

const declaring = (address) => `resource "${address.replace('.', '" "')}" {}\n`;

test.each([
  [ENTRY, 'create', { principal_arn: ROLE.replace('/', '/path/'), cluster_name: 'prod' }, ROLE, true],
  [ENTRY, 'create', { principal_arn: `${ROLE}-other` }, ROLE, false],
  [ENTRY, 'create', { principal_arn: ROLE, cluster_name: 'staging' }, ROLE, false],
  [ENTRY, 'delete,create', { principal_arn: ROLE }, ROLE, false],
  ['kubernetes_config_map.aws_auth', 'create', { data: { mapRoles: `- rolearn: ${ROLE}\n` } }, ROLE, true],
  [MEMBER, 'create', { member: `serviceAccount:${ACCOUNT}`, role: 'roles/container.admin' }, ACCOUNT, true],
  [MEMBER, 'create', { member: `serviceAccount:${ACCOUNT}`, role: 'roles/storage.admin' }, ACCOUNT, false],
  [ASSIGNMENT, 'create', { principal_id: '0A1B-2C' }, APPLICATION, true],
  [ASSIGNMENT, 'create', { principal_id: '0a1b-2c', role_definition_name: 'AcrPull' }, APPLICATION, false],
])('whether %s, to %s with %j, is missing for %s: %s', async (address, actions, after, who, expected) => {
  const changes = [{ address, change: { actions: actions.split(','), after } }];
  const found = await missingGrantsOf(who, 'prod', await queryOf({ '': declaring(address) }, changes));
  expect(found.map((grant) => grant.address)).toEqual(expected ? [address] : []);
});

test('only grants are planned, once, and none whose refresh needs the cluster', async () => {
  const auth = 'kubernetes_config_map.aws_auth';
  const root = `module "eks" {\nsource = "./eks"\n}\n${declaring(auth)}${declaring('aws_vpc.auth')}`;
  const stored = [auth, 'module.eks["a.b"].aws_eks_cluster.this'];
  const query = await queryOf({ '': root, eks: declaring(ENTRY) }, [], stored);
  for (const who of [ROLE, ACCOUNT]) await missingGrantsOf(who, 'prod', query);
  expect(query.asked).toEqual([[`module.eks.${ENTRY}`, `module.eks["a.b"].${ENTRY}`]]);
});
