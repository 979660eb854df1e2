import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from '../../test/lab/lab.ts';
import type { Project } from '../../test/lab/project/index.ts';
import type { Row } from './measure.ts';

/** Real Terraform cannot be made to print this much: 900 MB of numbered lines around one line of 100 MB. */
const FLOOD = `#!/usr/bin/env node
const { writeFileSync } = require('node:fs');
const write = (text) => writeFileSync(1, text);
for (let block = 0; block < 9000; block++) {
  if (block === 4500) for (let piece = 0; piece < 1000; piece++) write('x'.repeat(100000));
  write(('      + key_' + block + ' = "').padEnd(98, 'v').concat('"\\n').repeat(1000));
}
`;
const LIMIT = 150;

export async function bulkOutput(lab: Lab): Promise<Row[]> {
  const project = await lab.project({ fixture: 'bench-eks' });
  project.write(`${project.bin}/flood`, FLOOD, 0o755);
  const expected = await read(project, ['flood'], false);
  const rows: Row[] = [];
  for (const isSlow of [false, true]) {
    const { digest, bytes, megabytes } = await read(project, ['tfauth', '--binary', 'flood', 'plan'], isSlow);
    rows.push({
      work: `Peak memory for 1 GB of output, ${isSlow ? 'slow' : 'fast'} reader`,
      figure: `${megabytes} MB`,
      goal: `${LIMIT} MB`,
      isMet: megabytes < LIMIT && digest === expected.digest,
      basis: `${bytes} bytes, ${digest === expected.digest ? 'identical' : 'DAMAGED'}`,
    });
  }
  return rows;
}

async function read({ dir, env }: Project, [program = '', ...args]: string[], isSlow: boolean) {
  const child = spawn(program, args, { cwd: dir, env, stdio: ['ignore', 'pipe', 'inherit'] });
  const hash = createHash('sha1');
  let [bytes, chunks, megabytes] = [0, 0, 0];
  for await (const chunk of child.stdout) {
    hash.update(chunk);
    bytes += chunk.length;
    if (++chunks % 100 !== 0) continue;
    megabytes = Math.max(megabytes, peakMegabytes(child.pid));
    if (isSlow) await sleep(200);
  }
  return { digest: hash.digest('hex'), bytes, megabytes };
}

function peakMegabytes(pid: number | undefined): number {
  try {
    return Math.round(
      Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 0.001024,
    );
  } catch (error) {
    // The process may have just ended; on a system with no /proc there is nothing to measure.
    if (process.platform === 'linux') return 0;
    throw error;
  }
}
