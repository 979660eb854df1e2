import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from '../lab/index.ts';
import { configMaps, linesOfTfauth } from './stories/common.ts';
import { longApply, workloads } from './stories/long-apply.ts';

const MINUTE = 60_000;

// Left out unless TFAUTH_TEST_REAL_LIFETIME is set.
test('an apply outlasts a real 15-minute token', { timeout: 30 * MINUTE }, async ({ lab }) => {
  async function apply(command) {
    const { eks, project } = await longApply(lab);
    const run = project.run(`${command} apply -auto-approve`);
    await run.until(project.gate().isReached);
    const newest = await eks.token();
    await sleep(15 * MINUTE);
    await run.until(async () => (await eks.statusFor(newest)) === 401);
    eks.reviews.length = 0;
    project.gate().open();
    return { eks, result: await run };
  }

  const [plain, guarded] = await Promise.all([apply('terraform'), apply('tfauth --retries 0')]);

  expect(plain.result.exitCode).toBe(1);
  expect(plain.eks.reviews.at(-1).refused).toBe('expired');
  expect(await configMaps(plain.eks)).toEqual(workloads('before'));

  expect(guarded.result.exitCode).toBe(0);
  expect(linesOfTfauth(guarded.result)).toEqual([]);
  expect(guarded.eks.refusals()).toEqual([]);
  expect(await configMaps(guarded.eks)).toEqual(workloads('after', 'before'));
});
