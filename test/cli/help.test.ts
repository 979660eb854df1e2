import { expect, onTestFinished, test, vi } from 'vitest';
import { runOwnCommand } from '../../src/cli/commands/index.ts';

test.each(['', 'doctor', 'explain', 'restore', 'token eks', 'token gke', 'token aks'])(
  'the help of "tfauth %s" has examples, and fits 80 columns',
  async (command) => {
    const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    onTestFinished(() => write.mockRestore());

    expect(await runOwnCommand(`${command} --help`.trim().split(' '), {})).toBe(0);

    const lines = write.mock.calls.flatMap(([text]) => String(text).split('\n'));
    expect(lines).toContain('Examples:');
    expect(lines.filter((line) => line.length > 80)).toEqual([]);
  },
);
