import { EventEmitter } from 'node:events';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { findGuestsWith } from '../../../src/base/process/guest.ts';
import { procStat } from '../../../src/base/process/id.ts';
import { LEASES, takeLease } from '../../../src/live/override/leases.ts';
import { runChild } from '../../../src/terraform/process/child.ts';
import { SignalRelay } from '../../../src/terraform/process/signals.ts';
import { until } from '../../lab/until.ts';

/** Makes the test a guest, and returns what ends that guest. */
function becomeGuest() {
  const ended = new AbortController();
  const guest = {
    id: 1,
    signals: new EventEmitter(),
    outputs: [1, 2] as const,
    children: new Set<number>(),
    ended: ended.signal,
  };
  findGuestsWith(() => guest);
  onTestFinished(() => findGuestsWith(() => undefined));
  return { children: guest.children, end: () => ended.abort() };
}

test('a guest that ends early leaves no private file and no lease', () => {
  const { end } = becomeGuest();
  const kept = new TempFolder();
  onTestFinished(kept.remove);
  const leases = kept.path(LEASES);
  mkdirSync(leases);
  kept.keep();
  takeLease(dirname(leases));
  const secret = new TempFolder().write('kubeconfig', 'token');
  expect(readdirSync(leases)).toHaveLength(2);

  end();

  expect([existsSync(secret), readdirSync(leases)]).toEqual([false, ['.gitignore']]);
});

test.runIf(process.platform === 'linux')(
  'its Terraform is resumed and interrupted, and it starts no other',
  async () => {
    const { children, end } = becomeGuest();
    const relay = new SignalRelay({ repeats: false, ignoresHangUp: false });
    const sleep = () => runChild({ binary: '/bin/sleep', args: ['60'], env: {}, relay });
    const exited = sleep();
    relay.suspend();
    await until(() => procStat([...children][0] ?? 0)?.state === 'T');

    end();

    expect(await exited).toBe(130);
    await expect(sleep()).rejects.toThrow(/aborted/);
  },
);
