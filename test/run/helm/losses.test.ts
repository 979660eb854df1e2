import { expect, test } from 'vitest';
import { isInstalled } from '../../../src/run/helm/cluster/look-up.ts';
import { lossErrors } from '../../../src/run/helm/losses.ts';

test.for([
  [[], false],
  [['deployed', 'failed'], true],
  [['superseded'], true],
  [['superseded', 'uninstalled'], false],
  [['failed', 'uninstalled'], false],
  [['uninstalled', 'deployed'], true],
] as const)('with the revisions %j, a release is installed: %s', ([statuses, expected]) => {
  const records = statuses.map((status, at) => ({ name: 'web', status, number: at + 1 }));
  const other = { name: 'other', status: 'deployed', number: 9 };
  expect(isInstalled([other, ...records], 'web')).toBe(expected);
});

test('the command that forgets one cluster leaves the others alone, and warns of one that answers', () => {
  const loss = (name, host, fault, isRunning = false) => {
    const address = `helm_release.${name}`;
    return { release: { address, name, namespace: 'default', object: { address } }, host, fault, isRunning };
  };
  const down = { text: 'down', summary: '' };
  const denied = { text: 'denied', summary: '', hasAnswered: true };
  const losses = [
    loss('a', 'old.example', down),
    loss('b', 'prod.example', denied),
    loss('c', 'old.example', down),
    loss('d', 'vpn.example', down),
    loss('e', 'prod.example', denied, true),
  ];
  const [{ message }] = lossErrors(losses, { headline: '', done: [] }, {});
  expect(message.split('run the command again.\n')[1].split('\n')).toEqual([
    'Only if you know that the cluster at https://old.example is gone, forget what was in it:',
    '  terraform state rm helm_release.a helm_release.c',
    expect.stringMatching(/prod\.example has just answered.*still there.*leaves a release running/),
    expect.stringMatching(/^Only if you know that the cluster is gone, and that a proxy/),
    '  terraform state rm helm_release.b',
    'Only if you know that the cluster at https://vpn.example is gone, forget what was in it:',
    '  terraform state rm helm_release.d',
  ]);
});
