import { setTimeout as sleep } from 'node:timers/promises';

type Falsy = false | null | undefined | '' | 0;

/** The first truthy result of `check`. There is no time limit but the test's own. */
export async function until<T>(
  check: () => T | Falsy | Promise<T | Falsy>,
  signal?: AbortSignal,
): Promise<T> {
  for (;;) {
    signal?.throwIfAborted();
    const result = await check();
    if (result) return result;
    await sleep(200);
  }
}
