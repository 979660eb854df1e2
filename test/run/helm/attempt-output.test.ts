import { expect, test } from 'vitest';
import { AttemptOutput } from '../../../src/run/helm/attempt-output.ts';
import { missingFrom, releasesIn } from '../../../src/run/helm/releases.ts';
import { invocationOf, progressOf, sourcesOf } from '../support.ts';

const WEB = 'helm_release.web';
const SUMMARY = 'Plan: 1 to add, 0 to change, 0 to destroy.\n';
const json = (type, action) => `${JSON.stringify({ type, change: { resource: { addr: WEB }, action } })}\n`;

function outputOf(line, output, main = 'resource "helm_release" "web" {}') {
  const printed = new AttemptOutput(invocationOf(line), sourcesOf({ '': main }));
  printed.progress(progressOf(`started refresh ${WEB}`));
  // A chunk may end anywhere.
  for (const byte of Buffer.from(output)) printed.plan.read(Buffer.from([byte]));
  return printed;
}

test.for([
  ['plan', `\x1b[1m  # ${WEB}\x1b[0m will be created\n${SUMMARY}`, true],
  ['plan', `  # ${WEB}[0] will be created\r\n${SUMMARY}`, true],
  ['plan', `  # ${WEB} will be created\n`, false],
  ['plan', `  # ${WEB} is tainted, so must be replaced\n${SUMMARY}`, false],
  ['plan', `            # ${WEB} will be created\n${SUMMARY}`, false],
  ['plan', 'No changes. Your infrastructure matches the configuration.\n', false],
  ['plan -refresh-only', `  # ${WEB} has been deleted\nThis is a refresh-only plan, so\n`, true],
  ['plan -json', json('resource_drift', 'delete') + json('change_summary'), true],
  ['plan -json', json('planned_change', 'update') + json('change_summary'), false],
  ['destroy', SUMMARY, true],
  ['destroy', `  # ${WEB} will be destroyed\n${SUMMARY}`, false],
  ['destroy', ` # ${WEB} will no longer be managed by Terraform\n${SUMMARY}`, false],
  ['destroy -target=a.b', SUMMARY, false],
  ['destroy -target=helm_release.web', SUMMARY, true],
  ['destroy', `Terraform planned the following actions, but then encountered a problem:\n${SUMMARY}`, false],
])('%s with %j takes the release for gone: %s', ([line, output, expected]) => {
  expect(outputOf(line, output).takesForGone(WEB)).toBe(expected);
});

test('a release that has left the configuration must be in the plan', () => {
  expect(outputOf('plan', 'No changes.\n', `removed { from = ${WEB} }`).mayTakeAnyForGone).toBe(true);
});

test('a key is found however Terraform escapes it', () => {
  const { plan } = outputOf('plan', `  # ${WEB}["a $\${b} \\"c\\"\\n"] will be destroyed\n`);
  expect(plan.of(String.raw`${WEB}["a \u0024{b} \"c\"\u000a"]`)).toBe('delete');
});

test.for(['HCP Terraform', 'the remote backend'])('a run in %s is remote', (place) => {
  expect(
    outputOf('apply', `Running apply in ${place}. Output will stream here. Pressing Ctrl-C\n`).plan.isRemote,
  ).toBe(true);
});

test('a release is missing unless its address or its provider still has it', () => {
  const releases = (...rows) =>
    releasesIn(
      rows.map(([address, provider, name]) => ({
        address,
        provider,
        mode: 'managed',
        type: 'helm_release',
        attributes: { name },
      })),
      undefined,
    );
  const before = releases([WEB, 'eu', 'web']);
  const isMissing = (row) => missingFrom(releases(row), before).length > 0;
  expect(isMissing(['helm_release.site', 'eu', 'web'])).toBe(false);
  expect(isMissing([WEB, 'renamed', 'web'])).toBe(false);
  expect(isMissing(['helm_release.site', 'us', 'web'])).toBe(true);
  expect(isMissing([WEB, 'eu', 'shop'])).toBe(true);
});

test('a module that gains a count is destroyed and created, which drops nothing', () => {
  const [before, after] = [`module.site.${WEB}`, `module.site[0].${WEB}`];
  const created = `  # ${after} will be created\n${SUMMARY}`;
  expect(outputOf('plan', `  # ${before} will be destroyed\n${created}`).takesForGone(before)).toBe(false);
  expect(outputOf('plan', created).takesForGone(before)).toBe(true);
});
