import { expect, test } from 'vitest';
import { parseState, withoutKeys } from '../../../src/terraform/state/index.ts';

test('gives each current object the address that Terraform prints', () => {
  const resource = { mode: 'managed', type: 'a', name: 'b', provider: 'p' };
  const resources = [
    {
      ...resource,
      instances: [
        { index_key: 0, status: 'tainted' },
        { index_key: 0, deposed: 'k' },
      ],
    },
    { ...resource, module: 'module.m["x"]', mode: 'data', instances: [{ index_key: 'say "hi"' }] },
  ];
  expect(parseState(JSON.stringify({ resources }))).toMatchObject([
    { address: 'a.b[0]', isTainted: true },
    { address: 'module.m["x"].data.a.b["say \\"hi\\""]', isTainted: false },
  ]);
});

test('tells no state from state that it cannot read', () => {
  expect(parseState('\n')).toEqual([]);
  for (const text of ['{"encrypted_data": "x"}', '{"resources": [1]}', '{"resources": ['])
    expect(parseState(text)).toBeUndefined();
});

test('takes keys out of an address', () => {
  expect(withoutKeys('module.a["x]\\".y"].b.c[12]')).toBe('module.a.b.c');
});
