import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { lineage, processTable } from '../../../src/base/process/table.ts';
import { parentOfDescendant, processesAbove, processesBelow } from '../../../src/base/process/tree.ts';

test.skipIf(process.platform === 'win32')('the table and the tree agree on a child process', async () => {
  const child = spawn(process.execPath, ['-e', 'console.log(); process.stdin.resume()']);
  onTestFinished(() => void child.kill());
  await once(child.stdout, 'data');
  const table = await processTable();
  expect(table.get(child.pid)?.commandLine()).toContain('process.stdin.resume()');
  expect([...lineage(child.pid, table)].slice(0, 3)).toEqual([child.pid, process.pid, process.ppid]);
  expect(processesBelow(process.pid)).toContain(child.pid);
  expect(parentOfDescendant(process.pid, basename(process.execPath))).toBe(process.pid);
  expect(processesAbove().next().value.pid).toBe(process.ppid);
});
