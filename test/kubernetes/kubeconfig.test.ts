import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { kubeconfigArguments, readKubeconfig } from '../../src/kubernetes/kubeconfig.ts';
import { scratchFolder } from '../scratch.ts';

const MAIN = `
current-context: a
contexts:
  - { name: a, context: { cluster: a, user: a } }
  - { name: broken, context: { cluster: a, user: broken } }
  - { name: blank }
clusters: [{ name: a, cluster: { server: 'https://first.example' } }]
users: [{ name: a, user: { token: first } }, { name: broken, user: { exec: {} } }, { name: blank, user: null }]
`;
const SECOND = `
current-context: b
contexts: [{ name: a, context: { cluster: b } }, { name: b, context: { cluster: b, user: a } }]
clusters: [{ name: a, cluster: { proxy-url: 'http://proxy' } }, { name: b, cluster: { server: 'https://b.example' } }]
users: [{ name: a, user: { password: second } }]
`;

function filesOf(...texts) {
  const folder = scratchFolder();
  return texts.map((text, at) => {
    writeFileSync(join(folder, `${at}`), text);
    return join(folder, `${at}`);
  });
}

test('the first file to define a name wins, and nothing of a later entry is kept', () => {
  const { context } = readKubeconfig(filesOf(MAIN, SECOND));
  expect(context().name).toBe('a');
  expect(context('').cluster).toEqual({ server: 'https://first.example' });
  expect(context('b').server).toBe('https://b.example');
  expect(context('b').user).toEqual({ token: 'first' });
});

test('files that are missing, empty or all comment are skipped', () => {
  const paths = [join(scratchFolder(), 'missing'), ...filesOf('', '# nothing yet\n', MAIN)];
  expect(kubeconfigArguments(paths, {})).toMatchObject({ host: 'https://first.example', token: 'first' });
});

test('one file that does not parse spoils all', () => {
  const paths = filesOf(MAIN, 'users: 3');
  expect(readKubeconfig(paths)).toMatchObject({ invalidFile: paths[1], contexts: [] });
  expect(kubeconfigArguments(paths, {})).toEqual({
    gap: `its kubeconfig ${paths[1]} is not valid`,
    isBroken: true,
  });
});

test('an incomplete user matters only when it is selected', () => {
  const paths = filesOf(MAIN);
  expect(kubeconfigArguments(paths, {}).token).toBe('first');
  expect(kubeconfigArguments(paths, { config_context: 'broken' }).isBroken).toBe(true);
});
