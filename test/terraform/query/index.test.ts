import { expect, test, vi } from 'vitest';
import { parseConfiguration } from '../../../src/terraform/config/index.ts';
import { SignalRelay } from '../../../src/terraform/process/signals.ts';
import { Tool } from '../../../src/terraform/process/tool.ts';
import { TerraformQuery } from '../../../src/terraform/query/index.ts';

const relay = new SignalRelay();

/** Node plays a `state pull`. */
async function askAfter(statePull, timeout) {
  const configuration = await parseConfiguration({ modules: [], lockFile: '' }, 'terraform');
  const invocation = { global: ['-e', statePull], command: 'plan', flags: [], operands: [] };
  const tool = new Tool(process.execPath, relay, {});
  const evaluate = vi.fn(async () => [{ value: 'prod' }]);
  const query = new TerraformQuery(
    { tool, folder: '.', invocation, configuration, env: {}, timeout },
    evaluate,
  );
  return query.value('var.name', { module: configuration.root });
}

test('the console is not left to wait for a backend that never answered', async () => {
  expect(await askAfter('setInterval(() => {}, 1000)', 100)).toBeUndefined();
});

test('the console is still asked when the state cannot be pulled', async () => {
  expect(await askAfter('process.exit(1)', 20_000)).toEqual({ value: 'prod' });
});
