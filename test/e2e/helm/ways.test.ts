import { expect } from 'vitest';
import { test } from '../../lab/index.ts';
import { RELEASE, STATE, sharedCluster } from './stack.ts';
import { PLAIN_WAYS } from './ways.ts';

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
