import { mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isAutoApproved, withWrittenState } from '../../../src/run/invocation.ts';
import { changedInputs, inputsOf } from '../../../src/run/prepare/inputs.ts';
import {
  rerunOf,
  whyItMayHaveActed,
  whyItWouldReplace,
  whyProvisionerWouldRepeat,
  whyReplacementIsUnclear,
  whyStateDiffers,
  whyUnrepeatable,
} from '../../../src/run/retry/safety.ts';
import { toCommandLine } from '../../../src/terraform/command-line/arguments.ts';
import { readSources } from '../../../src/terraform/config/index.ts';
import { configurationOf, invocationOf, lineOf, progressLogOf } from '../support.ts';

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'rerun-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  };
  return { folder, write };
}

test('a rerun drops the replacements that are done, and keeps the rest', () => {
  const progressLog = progressLogOf(
    'completed create a.done',
    'completed delete a.half',
    'started create a.half',
  );
  const first = invocationOf('apply -replace a.done -replace=a.half -replace=a.untouched -var x=1');
  expect(lineOf(rerunOf(first, progressLog))).toBe('apply -replace=a.half -replace=a.untouched -var=x=1');
});

test('a rerun drops a replacement from the environment, however its key is spaced', () => {
  const env = { TF_CLI_ARGS_apply: `'-replace=a.b[ "x y" ]'` };
  const rerun = rerunOf(invocationOf('apply', env), progressLogOf('completed create a.b["x y"]'));
  expect(toCommandLine(rerun, env).env.TF_CLI_ARGS_apply).toBeUndefined();
});

test.for([
  ['resource.a.b', 'a.b'],
  ['module.m["x.y"].module.resource.resource.a.b[0]', 'module.m["x.y"].module.resource.a.b[0]'],
  ['module.resource.a.b', 'module.resource.a.b'],
  ['a.resource', 'a.resource'],
])('a rerun knows -replace=%s as %s', ([typed, printed]) => {
  const rerun = rerunOf(
    invocationOf(`apply -replace=${typed}`),
    progressLogOf(`completed create ${printed}`),
  );
  expect(lineOf(rerun)).toBe('apply');
});

test('a replacement whose key matches nothing in state or in the output is not repeated', () => {
  const why = (address: string, ...steps: string[]) =>
    whyReplacementIsUnclear(
      invocationOf(`apply -replace=${address}`),
      [{ address: 'a.b[1]' }],
      progressLogOf(...steps),
    );
  expect(why('a.b[1]')).toBeUndefined();
  expect(why('a.b[0]', 'started delete a.b[0]')).toBeUndefined();
  expect(why('of_another.unit')).toBeUndefined();
  expect(why('a.b[01]', 'started create a.b[1]')).toContain('whether -replace=a.b[01] has been carried out');
});

test.for([
  ['apply -auto-approve -lock-timeout=20m', 'apply -auto-approve'],
  ['apply -lock-timeout=20m', 'apply -lock-timeout=20m'],
  ['plan -lock-timeout=20m', 'plan -lock-timeout=20m'],
])('only a rerun that acts unasked does not wait for the lock: %s', ([first, second]) => {
  expect(lineOf(rerunOf(invocationOf(first), progressLogOf()))).toBe(second);
});

test('a rerun always refreshes', () => {
  expect(lineOf(rerunOf(invocationOf('destroy -refresh=0'), progressLogOf()))).toBe('destroy -refresh=true');
  expect(lineOf(rerunOf(invocationOf('import a.b c'), progressLogOf()))).toBe('import a.b c');
});

test.for([
  ['apply -auto-approve', true],
  ['destroy --auto-approve=true', true],
  ['apply -auto-approve -auto-approve=false', false],
  ['apply', false],
] as const)('%s acts unasked: %s', ([line, expected]) => {
  expect(isAutoApproved(invocationOf(line))).toBe(expected);
});

test('a tainted object may be replaced only if this run was creating it', () => {
  const state = [
    { address: 'a.b', mode: 'managed', type: 'a', provider: '', isTainted: true, attributes: {} },
  ];
  expect(whyItWouldReplace(state, progressLogOf('started create a.b'))).toBeUndefined();
  expect(whyItWouldReplace(state, progressLogOf('started delete a.b'))).toContain('would replace a.b');
  expect(whyItWouldReplace(undefined, progressLogOf())).toContain('cannot read the state');
});

test.for([
  ['apply -var-file=/dev/stdin', 'cannot be read a second time'],
  ['apply -var-file=/dev/fd/63', 'cannot be read a second time'],
  ['apply -var-file=/dev/null -var-file=absent', /^$/],
  ['plan -generate-config-out=there', 'written already'],
  ['apply -auto-approve -invoke=action.a.b', 'invoke the action again'],
  ['apply -auto-approve -concise -replace=a.b', '-concise hides'],
  ['apply -auto-approve -concise -json -replace=a.b', /^$/],
  ['apply -concise -replace=a.b', /^$/],
  ['apply -auto-approve -concise', /^$/],
  ['plan -var-file=there -generate-config-out=absent', /^$/],
] as const)('whether %s can be repeated', ([line, reason]) => {
  const { folder, write } = scratch();
  write('there', '');
  expect(whyUnrepeatable(folder, invocationOf(line)) ?? '').toMatch(reason);
});

test.for([
  ['apply -concise tfplan', true, true],
  ['destroy -concise -auto-approve', false, true],
  ['apply tfplan', true, false],
  ['apply -concise', false, false],
  ['plan -concise', false, false],
] as const)('whether %s may have acted unseen and unasked', ([line, isSavedPlan, expected]) => {
  expect(whyItMayHaveActed(invocationOf(line), isSavedPlan) !== undefined).toBe(expected);
});

test('a second command reads -state-out only once this run has written it', () => {
  const { folder, write } = scratch();
  const next = () => lineOf(withWrittenState(folder, invocationOf('apply -state=in -state-out=out'), 5000));
  expect(next()).toContain('-state=in');
  write('out', '{}');
  expect(next()).toBe('apply -state-out=out -state=out');
  utimesSync(join(folder, 'out'), 1, 1);
  expect(next()).toContain('-state=in');
});

test.for([
  ['main.tf', ['main.tf']],
  ['new.tf.json', ['new.tf.json']],
  ['a.auto.tfvars', ['a.auto.tfvars']],
  ['prod.tfvars', ['prod.tfvars']],
  ['values.yaml', ['values.yaml']],
  ['.terraform/environment', ['the selected workspace']],
  ['.terraform/terraform.tfstate', ['the backend']],
  ['token', []],
  ['generated.txt', []],
  ['terraform.tfstate', []],
] as const)('writing %s in mid-run changes the inputs %j', ([name, expected]) => {
  const { folder, write } = scratch();
  const main = `locals { a = [file("\${path.module}/values.yaml"), file("token"), file("generated.txt")] }`;
  write('main.tf', main);
  write('values.yaml', 'a: 1');
  write('prod.tfvars', 'a = 1');
  write('token', 'k8s-aws-v1.abc\n');
  const read = () =>
    inputsOf({ folder, env: {} }, invocationOf('apply -var-file=prod.tfvars'), readSources(folder, {}));
  const before = read();
  write(name, `${main} `);
  expect(changedInputs(before, read())).toEqual(expected);
});

const state = (serial: number, lineage = 'a', checks = [1, 2]) =>
  JSON.stringify({ serial, lineage, check_results: checks });

test.for([
  ['the same state', state(1), state(1), /^$/],
  ['check results in another order', state(1), state(1, 'a', [2, 1]), /^$/],
  ['no state yet', '', '', /^$/],
  ['a later serial', state(1), state(2), 'another run'],
  ['another lineage', state(1), state(1, 'b'), 'another run'],
  ['a first state', '', state(1), 'another run'],
  ['other encrypted text', '{"encrypted_data":"a"}', '{"encrypted_data":"b"}', 'another run'],
  ['a backend that was down', undefined, state(1), 'cannot read the state'],
  ['a backend that is down', state(1), undefined, 'cannot read the state'],
])('between attempts: %s', ([, left, now, reason]) => {
  expect(whyStateDiffers(left, now) ?? '').toMatch(reason);
});

test.for([
  ['when = destroy', '', ['started delete'], true],
  ['when = destroy', '', ['started delete', 'completed delete'], false],
  ['', '', ['started delete'], false],
  ['', 'triggers_replace = [timestamp()]', ['completed create'], true],
  ['', 'triggers_replace = [timestamp()]', [], false],
  ['', 'triggers_replace = var.version', ['completed create'], false],
] as const)(
  'a provisioner with "%s" beside "%s" would run again after %j: %s',
  async ([when, trigger, steps, expected]) => {
    const text = `resource "terraform_data" "a" {\n${trigger}\nprovisioner "local-exec" {\n${when}\ncommand = "x"\n}\n}`;
    const progressLog = progressLogOf(...steps.map((step) => `${step} terraform_data.a[0]`));
    expect(whyProvisionerWouldRepeat(await configurationOf({ '': text }), progressLog) !== undefined).toBe(
      expected,
    );
  },
);
