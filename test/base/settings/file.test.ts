import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseSettings, readSettingsFile } from '../../../src/base/settings/file.ts';
import { optionsFromEnvironment } from '../../../src/base/settings/index.ts';
import { findSettingsFile, loadSettings } from '../../../src/base/settings/load.ts';

const FULL = `# Déploiement
version: 1
retries: 3
live: false
refreshAuth: always
tokenLifetime: 10m
clusters:
  - cloud: eks
    name: "007"
    region: eu-west-1
    roleArn: arn:aws:iam::111122223333:role/deploy
    host: https://cluster.example
    tokenEnv: TF_VAR_token
    kubeconfig: true
`;
const MEANING = {
  retries: 3,
  live: false,
  refreshAuth: 'always',
  tokenLifetime: 600_000,
  clusters: [
    {
      cloud: 'eks',
      name: '007',
      region: 'eu-west-1',
      roleArn: 'arn:aws:iam::111122223333:role/deploy',
      host: 'https://cluster.example',
      tokenEnv: 'TF_VAR_token',
      kubeconfig: true,
    },
  ],
};

function tree(files) {
  const root = mkdtempSync(join(tmpdir(), 'settings-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

describe('a settings file reads the same', () => {
  test.each([
    ['as written', FULL],
    ['with CRLF', FULL.replaceAll('\n', '\r\n')],
    ['with CR', FULL.replaceAll('\n', '\r')],
    ['with a BOM', `\ufeff${FULL}`],
    ['in UTF-16', Buffer.from(`\ufeff${FULL}`, 'utf16le')],
    ['in big-endian UTF-16', Buffer.from(`\ufeff${FULL}`, 'utf16le').swap16()],
    ['with a Latin-1 comment', Buffer.from(FULL, 'latin1')],
    ['with document markers', `---\n${FULL}...\n`],
    ['with a bare number for a name', FULL.replace('"007"', '007')],
    ['with quoted numbers', FULL.replace('retries: 3', "retries: '3'")],
    ['with yes and No', FULL.replace('false', 'No').replace('true', 'yes')],
    ['with capitals', FULL.replace('cloud: eks', 'cloud: EKS').replace('always', 'Always')],
    ['with blank keys', `${FULL}strict:\nreplan: ~\n`],
  ])('%s', (_, content) => {
    expect(readSettingsFile(join(tree({ 'a.yaml': content }), 'a.yaml'))).toEqual(MEANING);
  });

  test.each(['', '# nothing yet\n', '---\n'])('when it is empty: %j', (text) => {
    expect(parseSettings(text, 'a.yaml')).toEqual({});
  });
});

test('paths are relative to the file', () => {
  const text = 'clusters:\n  - {cloud: gke, host: a.example, caFile: ca.pem, credentialsFile: ~/key.json}';
  expect(parseSettings(text, join('infra', 'a.yaml')).clusters).toEqual([
    { cloud: 'gke', host: 'a.example', caFile: resolve('infra/ca.pem'), credentialsFile: '~/key.json' },
  ]);
});

test.each([
  ['retries: many', 'a.yaml: retries is "many", but must be a whole number from 0 to 100.'],
  ['retries: -1', 'a.yaml: retries is "-1", but must be a whole number from 0 to 100.'],
  ['version: 2', 'a.yaml: version is "2", but must be 1 for this release of tfauth.'],
  ['strict: maybe', 'a.yaml: strict is "maybe", but must be true or false.'],
  ['refreshAuth: true', 'a.yaml: refreshAuth is "true", but must be auto, always or never.'],
  [
    'tokenLifetime: 600',
    'tokenLifetime is "600", but must be a duration of 5s or more, such as 90s, 10m or 1h.',
  ],
  ['refresh_auth: auto', 'a.yaml: refresh_auth is not a setting. Write refreshAuth.'],
  ['colour: red', 'a.yaml: colour is not a setting. The keys are version, live, retries,'],
  ['binary: ./x', 'A file cannot choose the program to run; use --binary or TFAUTH_BINARY.'],
  ['- retries: 1', 'a.yaml: the file is a list, but must be a set of keys'],
  ['clusters:\n  cloud: eks', 'clusters is a set of keys, but must be a list, each item starting with "- ".'],
  ['clusters:\n  - name: a', 'a.yaml: clusters[0].cloud is missing, but must be eks, gke or aks.'],
  ['clusters:\n  - cloud: aws', 'a.yaml: clusters[0].cloud is "aws", but must be eks, gke or aks.'],
  [
    'clusters:\n  - {cloud: gke, roleArn: x}',
    'clusters[0].roleArn is not a setting. The keys are cloud, name, host,',
  ],
  [
    'clusters:\n  - {cloud: eks, roleArn: deploy}',
    'clusters[0].roleArn is "deploy", but must be a role ARN, such as',
  ],
  [
    'clusters:\n  - {cloud: eks, host: "http://a"}',
    'clusters[0].host is "http://a", but must be an https address',
  ],
  ['clusters:\n  - {cloud: eks, name: “a”, host: a}', 'must be one word, with no spaces or curly quotes.'],
  [
    'clusters:\n  - {cloud: eks, name: a}',
    'clusters[0] has no effect. Add host, tokenEnv or "kubeconfig: true".',
  ],
  [
    'clusters:\n  - {cloud: eks, tokenEnv: A}',
    'clusters[0] does not say which cluster it is. Add name or host.',
  ],
  [
    'clusters:\n  - {cloud: gke, tokenEnv: A}\n  - {cloud: aks, tokenEnv: A}',
    'clusters[1] has the tokenEnv of an earlier entry, A.',
  ],
  ['clusters:\n\t- cloud: eks', 'a.yaml is not valid YAML: Tabs are not allowed as indentation at line 2'],
  ['retries: 1\nretries: 2', 'a.yaml is not valid YAML: Map keys must be unique at line 2'],
  ['live: true\nretries:\u00a01', 'a.yaml: line 2 has a non-breaking space. Retype the line'],
])('%j is refused with its cause', (text, message) => {
  expect(() => parseSettings(text, 'a.yaml')).toThrow(message);
});

describe('the nearest file', () => {
  test('is found up to the root of the repository, and no further', () => {
    const root = tree({
      '.tfauth.yaml': '',
      'a/.git/HEAD': '',
      'a/b/c/main.tf': '',
      'd/.git': '',
      'd/.tfauth.yaml': '',
    });
    expect(findSettingsFile(join(root, 'a/b/c'))).toBeUndefined();
    expect(findSettingsFile(join(root, 'd/e'))).toBe(join(root, 'd/.tfauth.yaml'));
    expect(findSettingsFile(join(root, 'f'))).toBe(join(root, '.tfauth.yaml'));
  });

  test('may end in .yml, and yields to a .yaml beside it', () => {
    const root = tree({ '.git': '', '.tfauth.yaml': '', '.tfauth.yml': '', 'a/.tfauth.yml': '' });
    expect(findSettingsFile(join(root, 'a'))).toBe(join(root, 'a/.tfauth.yml'));
    expect(findSettingsFile(root)).toBe(join(root, '.tfauth.yaml'));
  });

  test("is never a downloaded module's", () => {
    const download = 'unit/.terragrunt-cache/a/b';
    const root = tree({
      '.git': '',
      '.tfauth.yaml': '',
      [`${download}/.tfauth.yaml`]: '',
      [`${download}/.git`]: '',
    });
    expect(findSettingsFile(join(root, download))).toBe(join(root, '.tfauth.yaml'));
  });

  test('yields to options, and beats the defaults', async () => {
    const root = tree({ '.git': '', '.tfauth.yaml': 'retries: 5\nstrict: true' });
    const settings = await loadSettings(
      optionsFromEnvironment({ TFAUTH_RETRIES: '0', TFAUTH_LIVE: '' }),
      root,
    );
    expect(settings).toMatchObject({ retries: 0, strict: true, replan: false, live: undefined });
  });

  test('must exist when it is named', async () => {
    await expect(loadSettings({ config: 'absent.yaml' }, '.')).rejects.toThrow(
      /absent\.yaml \(ENOENT\)\. Check --config/,
    );
  });
});

test('a bad variable is named', () => {
  expect(() => optionsFromEnvironment({ TFAUTH_REFRESH_AUTH: 'yes' })).toThrow(
    'TFAUTH_REFRESH_AUTH is "yes", but must be auto, always or never.',
  );
});
