import { expect, test } from 'vitest';
import { pendingChangesOf } from '../../../src/diagnosis/evidence/checks/host.ts';
import { findKubernetesBlocks } from '../../../src/live/providers/blocks.ts';
import { configurationOf } from '../../run/support.ts';

const TYPE = 'aws_eks_cluster';
const REPLACE = 'delete,create';

const change = (address, actions, name?) => ({
  address,
  type: TYPE,
  mode: address.startsWith('data.') ? 'data' : 'managed',
  change: { actions: actions.split(','), after: { name } },
});

async function pendingOf(text, written, changes, host?, state = []) {
  const clusters = `resource "${TYPE}" "a" {}\nresource "${TYPE}" "b" {}`;
  const provider = `provider "kubernetes" {\nhost = ${written}\n}`;
  const configuration = await configurationOf({ '': [clusters, text, provider].join('\n') });
  const query = { context: { configuration }, state: async () => state, preview: async () => ({ changes }) };
  return pendingChangesOf(findKubernetesBlocks(configuration)[0], host, query);
}

test.each([
  ['"b"', 'b', 'update', undefined],
  ['"b"', 'b', REPLACE, `${TYPE}.b`],
  [`${TYPE}.b.id`, undefined, REPLACE, `${TYPE}.b`],
])(
  'a read of %s that waits for two clusters is of its own (%#)',
  async (written, name, actions, expected) => {
    const source = `data "${TYPE}" "this" {\nname = ${written}\ndepends_on = [${TYPE}.a, ${TYPE}.b]\n}`;
    const { upcoming, deferred } = await pendingOf(source, `data.${TYPE}.this.endpoint`, [
      change(`data.${TYPE}.this`, 'read', name),
      change(`${TYPE}.a`, REPLACE, 'a'),
      change(`${TYPE}.b`, actions, 'b'),
    ]);
    expect([upcoming?.address, deferred?.address]).toEqual([expected, `data.${TYPE}.this`]);
  },
);

test.each([
  ['https://y.example', REPLACE, `${TYPE}.a["y"]`],
  ['https://y.example', 'no-op', undefined],
  [undefined, REPLACE, undefined],
])("of a resource's instances, only the one at %s is the block's (%s)", async (host, actions, expected) => {
  const addressOf = (key) => `${TYPE}.a["${key}"]`;
  const state = ['x', 'y'].map((key) => ({
    address: addressOf(key),
    type: TYPE,
    attributes: { name: key, endpoint: `https://${key}.example` },
  }));
  const changes = [change(addressOf('x'), REPLACE, 'x'), change(addressOf('y'), actions, 'y')];
  const { upcoming } = await pendingOf('', `${TYPE}.a["y"].endpoint`, changes, host, state);
  expect(upcoming?.address).toBe(expected);
});
