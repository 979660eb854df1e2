import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findGuestsWith } from '../../../src/base/process/guest.ts';
import { LEASES, releaseLease, takeLease, withLeases } from '../../../src/live/override/leases.ts';

test('units that share a worker and a child module each hold a lease on its override', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'leases-'));
  onTestFinished(() => {
    findGuestsWith(() => undefined);
    rmSync(folder, { recursive: true });
  });
  const as = (id: number, work: () => Promise<unknown>) => {
    findGuestsWith(() => ({ id }));
    return work();
  };
  for (const id of [1, 2]) await as(id, () => withLeases(folder, () => takeLease(folder)));

  await as(1, () => releaseLease(folder));
  expect(readdirSync(folder)).toEqual([LEASES]);

  await as(2, () => releaseLease(folder));
  expect(readdirSync(folder)).toEqual([]);
});
