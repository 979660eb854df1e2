import { readFileSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { Chalk } from 'chalk';
import { split } from 'shlex';
import { expect, test } from 'vitest';
import { CAUSES, classify } from '../../src/diagnosis/causes.ts';
import { allFindings, findingFor, findingsFor } from '../../src/diagnosis/findings.ts';
import { renderFinding } from '../../src/diagnosis/render.ts';
import { cases } from './errors.json';
import { error, parse } from './forms.ts';
import { recording } from './recordings.ts';

const ALL = [...cases.map(({ summary, address, detail }) => error(summary, address, detail)), error('Odd')];
const IN_USE = 'cannot re-use a name that is still in use';
const commandsOf = (diagnostics, known?) =>
  findingsFor(diagnostics, known).flatMap(({ steps }) => steps.flatMap(({ commands = [] }) => commands));

test('there is one finding for each cause, with lost state first', () => {
  const causes = allFindings(ALL).map(({ cause }) => cause);
  expect(causes.toSorted()).toEqual(CAUSES.toSorted());
  expect(causes[0]).toBe('state-not-saved');
});

test("warnings and failures that are not tfauth's business add nothing", () => {
  const warning = { ...error('Unauthorized'), severity: 'warning' };
  expect(findingsFor([error('Odd'), error('Unauthorized', 'grafana_folder.a'), warning])).toEqual([]);
});

test.each(allFindings(ALL))('$cause fits 80 columns, but for code and names, which stay whole', (finding) => {
  const text = renderFinding(finding);
  const code = finding.steps.flatMap(({ commands = [], snippet }) =>
    snippet ? [...commands, ...snippet.split('\n')] : commands,
  );
  const lines = text.split('\n');
  for (const line of code) expect(lines).toContain(`    ${line}`);
  const prose = lines.filter((line) => !code.includes(line.slice(4)));
  expect(prose.filter((line) => `tfauth: ${line}`.length > 80)).toEqual([]);

  const coloured = renderFinding(finding, new Chalk({ level: 1 }));
  expect(coloured).not.toBe(text);
  expect(stripVTControlCharacters(coloured)).toBe(text);
});

test('many resources make one short block, whose guess is marked', () => {
  const many = Array.from({ length: 200 }, (_, index) =>
    error('Unauthorized', `kubernetes_secret.a[${index}]`),
  );
  const [finding, ...others] = findingsFor(many);
  expect([finding.addresses.length, others]).toEqual([200, []]);
  expect(renderFinding(finding)).toMatch(/a\[3\]\n +and 196 more\n\n {2}A guess: the token expired/);
  expect(renderFinding(finding).match(/tfauth doctor/g)).toHaveLength(1);
});

test('names in the error are filled in', () => {
  const forbidden = ALL.filter((found) => classify(found) === 'kubernetes-forbidden');
  expect(commandsOf(forbidden)[1]).toBe(
    'kubectl create clusterrolebinding terraform-customresourcedefinitions.apiextensions.k8s.io --clusterrole=terraform-customresourcedefinitions.apiextensions.k8s.io --user=system:serviceaccount:ci:runner',
  );
  expect(commandsOf(parse(recording('terraform-1.15-faults.log')).diagnostics)).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^terraform force-unlock [\da-f-]{36}$/),
      'curl --max-time 10 https://127.0.0.1:46443/version',
      'command -v missing-plugin',
    ]),
  );
});

test("the caller's names replace the search for a release", () => {
  const known = () => ({ tool: 'tofu', release: 'web', namespace: 'apps' });
  expect(commandsOf([error(IN_USE, 'helm_release.a')], known)).toEqual([
    'helm status web --namespace=apps',
    'tofu import helm_release.a apps/web',
    'helm uninstall web --namespace=apps',
  ]);
});

test('an address that may lack its module is kept out of commands', () => {
  const partial = { ...error(IN_USE, 'helm_release.a'), addressIsPartial: true };
  expect(commandsOf([partial])).toContain('terraform import ADDRESS NAMESPACE/RELEASE');
});

test('odd names stay one word in a command', () => {
  const address = `helm_release.a["it's $(x); y"]`;
  expect(split(commandsOf([error(IN_USE, address)])[1])).toEqual([
    'terraform',
    'import',
    address,
    'NAMESPACE/RELEASE',
  ]);
  expect(commandsOf([{ ...error('Saved plan is stale'), unit: '-a b' }])).toEqual([
    "(cd './-a b' && terragrunt plan -out=tfplan)",
  ]);
});

test('a token in an error is not shown, even where the text is cut', () => {
  const text = renderFinding(findingFor('other', [error(`${'x '.repeat(140)}k8s-aws-v1.${'S'.repeat(99)}`)]));
  expect(text).toContain('[redacted]');
  expect(text).not.toContain('SS');
});

test.each(CAUSES)('the troubleshooting page finds %s by its error text', (cause) => {
  const page = readFileSync(new URL('../../docs/troubleshooting.md', import.meta.url), 'utf8');
  const examples = new RegExp(`^## ${cause}\n\n\`\`\`text\n([^\`]+)`, 'm').exec(page)?.[1] ?? '';
  const { diagnostics } = parse(examples.replaceAll('\n', '\n\n'));
  expect([...new Set(diagnostics.map(classify))]).toEqual([cause]);
});
