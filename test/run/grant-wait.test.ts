import { expect, test } from 'vitest';
import { History } from '../../src/diagnosis/history.ts';
import { grantWait } from '../../src/run/grant-wait.ts';

const ROLE = 'arn:aws:iam::111122223333:role/ci';
const ACCOUNT = 'ci@shop.iam.gserviceaccount.com';
const WHO = { eks: ROLE, gke: ACCOUNT, aks: 'object ID 0a1b' };

test.for([
  ['aws_eks_access_policy_association', 'prod#arn:aws:iam::111122223333:role/path/ci#policy', 'eks', 403, 1],
  ['aws_eks_access_entry', `prod:${ROLE}`, 'eks', 401, 1],
  ['aws_eks_access_entry', `prod:${ROLE}-other`, 'eks', 401, undefined],
  ['google_project_iam_member', `shop/roles/container.admin/serviceAccount:${ACCOUNT}`, 'gke', 403, 7],
  ['google_project_iam_member', 'shop/roles/container.admin/group:ops@shop.example', 'gke', 403, 7],
  ['google_project_iam_member', `shop/roles/viewer/serviceAccount:other-${ACCOUNT}`, 'gke', 403, undefined],
  ['google_project_iam_member', `shop/roles/storage.admin/serviceAccount:${ACCOUNT}`, 'gke', 403, undefined],
  ['google_project_iam_member', `shop/projects/shop/roles/own.role/serviceAccount:${ACCOUNT}`, 'gke', 403, 7],
  ['azurerm_role_assignment', '/subscriptions/a/providers/b', 'aks', 403, 5],
  ['azurerm_role_assignment', '/subscriptions/a/providers/b', 'aks', 401, undefined],
  ['azurerm_role_assignment', '/subscriptions/a/providers/b', 'eks', 403, undefined],
  ['kubernetes_cluster_role_binding_v1', 'ci', 'gke', 403, 0],
  ['kubernetes_cluster_role_binding_v1', 'ci', 'eks', 401, undefined],
] as const)('after %s %s, %s waits out a %d for %s minutes', ([type, id, cloud, status, minutes]) => {
  const history = new History();
  history.record({ address: `${type}.a`, action: 'create', stage: 'completed', id });
  expect(grantWait(history.granted, { status, cloud, who: WHO[cloud] })).toBe(minutes && minutes * 60_000);
});

test('a grant that is replaced was not removed', () => {
  const history = new History();
  const step = { address: 'aws_eks_access_entry.a', id: `prod:${ROLE}` };
  history.record({ ...step, action: 'delete', stage: 'started' });
  history.record({ address: step.address, action: 'delete', stage: 'completed' });
  expect(history.removed).toMatchObject([step]);
  history.record({ ...step, action: 'create', stage: 'completed' });
  expect([history.removed, history.granted]).toMatchObject([[], [step]]);
});

test.for([
  ['update', 'aws_eks_cluster.a', 'eks', 401, undefined],
  ['update', 'aws_eks_access_entry.a', 'eks', 401, undefined],
  ['update', 'module.eks.aws_eks_access_entry.a["x.y"]', 'eks', 403, 1],
  ['update', 'kubernetes_config_map_v1_data.aws_auth', 'eks', 401, 1],
  ['update', 'azurerm_role_assignment.a', 'aks', 403, undefined],
  ['update', 'google_project_iam_binding.a', 'gke', 403, 7],
  ['import', 'aws_eks_access_entry.a', 'eks', 401, undefined],
] as const)(
  'after an %s of %s, %s waits out a %d for %s minutes',
  ([action, address, cloud, status, minutes]) => {
    const history = new History();
    history.record({ address, action, stage: 'completed' });
    expect(grantWait(history.granted, { status, cloud, who: WHO[cloud] })).toBe(minutes && minutes * 60_000);
  },
);
