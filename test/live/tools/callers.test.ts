import { expect, test } from 'vitest';
import { usesBehind } from '../../../src/live/tools/callers.ts';
import { findTokenUses, programUses } from '../../../src/live/uses/index.ts';
import { configure } from '../../terraform/configure.ts';

const [TOKEN, OTHER] = ['ya29.the-token-itself', 'ya29.another-token'];
const SOURCE = 'data.google_client_config.a.access_token';
const provisioner = (name, body) =>
  `resource "terraform_data" "${name}" {\n provisioner "local-exec" {\n${body}\n}\n}\n`;
const MAIN = [
  'data "google_client_config" "a" {}\n',
  provisioner('flag', `command = "sleep 9; kubectl --token \${${SOURCE}} apply -f flag.yaml"`),
  provisioner('script', `command = "./deploy.sh"\nenvironment = { GIVEN = base64encode(${SOURCE}) }`),
  provisioner('fetcher', 'command = "T=$(fetch); sleep 9; kubectl --token $T apply -f fetcher.yaml"'),
  provisioner('writer', `command = <<-EOT\n  echo "token: \${${SOURCE}}" >written.yaml\nEOT`),
  provisioner(
    'both',
    `command = "kubectl --token \${${SOURCE}} get cm; T=$(fetch); kubectl --token $T label both"`,
  ),
  provisioner('reader', 'command = "helm list --kubeconfig $FILE"'),
  `data "external" "query" {\n program = ["bash", "\${path.module}/query.sh"]\n query = { token = ${SOURCE} }\n}\n`,
].join('');

async function behind(commandLines, evidence = {}, more = '') {
  const configuration = await configure(MAIN + more);
  const uses = { programs: programUses(configuration, {}), given: findTokenUses(configuration, {}) };
  const found = usesBehind(
    { token: TOKEN, commandLines, addedVariables: {}, isOld: false, ...evidence },
    uses,
  );
  return found && found.uses.map(({ block }) => block.labels[1]).join() + (found.isCertain ? '' : ', likely');
}

const FETCHER = 'sh -c T=$(fetch); sleep 9; kubectl --token $T apply -f fetcher.yaml';
const READER = ['helm list', 'sh -c helm list --kubeconfig $FILE'];
const SCRIPT = ['kubectl get', 'sh ./deploy.sh'];

test.for([
  [
    'the command shows it',
    ['kubectl', `sh -c sleep 9; kubectl --token ${TOKEN} apply -f flag.yaml`],
    {},
    'flag',
  ],
  ['the shell has become kubectl', ['kubectl apply -f flag.yaml'], {}, 'flag'],
  ['the call only resembles the command', ['kubectl delete -f flag.yaml'], {}, 'flag, likely'],
  ['a declared variable holds it', SCRIPT, { addedVariables: { GIVEN: btoa(`token: ${TOKEN}`) } }, 'script'],
  ['a program reads it from its query', ['kubectl get', 'bash ./query.sh'], {}, 'query, likely'],
  ['another provisioner wrote its file', READER, { file: '/work/written.yaml' }, 'writer, likely'],
])('a token is from the configuration when %s', async ([, lines, evidence, expected]) => {
  expect(await behind(lines, evidence)).toBe(expected);
});

test('a call that a command with a fetched token fits as well is only likely to be given its own', async () => {
  const rival = provisioner('any', 'command = "T=$(fetch); kubectl --token $T $ARGUMENTS"');
  expect(await behind(['kubectl apply -f flag.yaml'], {}, rival)).toBe('flag, likely');
});

test.for([
  ['a script fetched it', ['kubectl apply -f fetcher.yaml', FETCHER], {}],
  ['a shell that fetched it has become kubectl', ['kubectl apply -f fetcher.yaml'], {}],
  ['the call fits a provisioner that fetches one as well as any', ['kubectl apply'], {}],
  ['a shell that was given one token has fetched another', ['kubectl label both'], {}],
  ['a script was given another', SCRIPT, { addedVariables: { GIVEN: btoa(`token: ${OTHER}`), T: TOKEN } }],
  ['it is older than the run', ['kubectl get', 'bash ./query.sh'], { isOld: true }],
  ['its file is older than the run', READER, { file: '/work/written.yaml', isOld: true }],
  ['nothing that has a token names its file', READER, { file: '/work/fetched.yaml' }],
])('a token is from outside when %s', async ([, lines, evidence]) => {
  expect(await behind(lines, evidence)).toBeUndefined();
});
