import { getHeapStatistics } from 'node:v8';
import { readOptional } from '../../base/files/index.ts';

/** A command holds about 20 descriptors throughout, and more while it asks Terraform, a cloud or a cluster. */
const DESCRIPTORS_EACH = 48;
/** For Node, for the commands that are being declined, and for reading a folder of certificates at once. */
const DESCRIPTORS_SPARE = 200;

/**
 * Whether the worker can take a command beside those that are `running`. The limits on descriptors and on the heap
 * are a process's, so reaching one would fail every unit in mid-run.
 */
export function hasRoom(running: number): boolean {
  const descriptors = Number(/^Max open files\s+(\d+)/m.exec(readOptional('/proc/self/limits'))?.[1]);
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  return DESCRIPTORS_SPARE + (running + 1) * DESCRIPTORS_EACH <= descriptors && used < limit / 4;
}
