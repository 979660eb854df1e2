import { expect } from 'vitest';
import { test } from '../../lab/index.ts';
import { RELEASE, STATE, sharedCluster } from './stack.ts';
import { initIfNeeded, PLUGIN_WAYS } from './tfauth-ways.ts';
import { DESTROY, PLAIN_WAYS } from './ways.ts';

const stackOf = sharedCluster();

test.for(PLAIN_WAYS.map((way) => [way.name, way] as const))(
  'no release is lost when %s',
  async ([, way], { lab }) => {
    const stack = await stackOf(lab, way.project);
    const { project } = stack;
    project.gate('plan').open();
    await stack.install();
    const [state, entries] = [project.read(STATE), stack.entries()];

    await (await way.run(stack, (command) => project.terraform(command), true)).ended;
    expect([stack.entries(), await stack.isRunning()], 'plain Terraform').toEqual([[], true]);
    project.write(STATE, state);

    // The nodes stay for as long as the run lets them, so the cluster goes only if nothing interrupts it.
    project.gate('nodes').close();
    const start = (command: string) => project.tfauth(`--report report.json ${command}`);
    const { exitCode, stderr } = await (await way.run(stack, start, false)).ended;
    expect([exitCode, stack.entries(), await stack.isRunning()]).toEqual([1, entries, true]);
    expect(stderr).toContain(`${RELEASE} (default/${stack.name})`);
    expect(stderr).toMatch(way.says);
    expect(stderr).not.toContain('CLUSTER_ADDRESS');
    expect(await project.state()).toContain('terraform_data.cluster');
    const [{ failures }] = JSON.parse(project.read('report.json')).units;
    expect([...new Set(failures.map(({ cause }) => cause))]).toEqual([way.cause ?? 'other']);
  },
);

test.for(PLUGIN_WAYS.map((way) => [way.name, way] as const))(
  'no release is lost when %s',
  async ([, way], { lab, skip }) => {
    skip(way.isSkipped === true, 'needs `unshare -rm`');
    const stack = await stackOf(lab, way.project);
    const { project, eks } = stack;
    await initIfNeeded(stack, way);
    Object.assign(project.env, { TF_VAR_host: eks.host, TF_VAR_token: await eks.token() });
    await way.arrange?.(stack);
    // The control: plain Terraform reaches the cluster like this.
    await stack.install();
    const entries = stack.entries();
    expect([entries.length, await stack.isRunning()]).toEqual([1, true]);

    // Only the plugin can get the run into the cluster now.
    project.env.TF_VAR_token = await eks.deadToken();
    const { exitCode } = await (way.run ? (await way.run(stack)).ended : project.tfauth(DESTROY));
    const expected = way.release === 'kept' ? [entries, true] : [[], false];
    expect([exitCode, stack.entries(), await stack.isRunning()]).toEqual([way.exitCode, ...expected]);
  },
);
