import { join } from 'node:path';
import type { Lab } from '../../test/lab/lab.ts';
import { TFAUTH } from '../../test/lab/paths.ts';
import type { Project } from '../../test/lab/project/index.ts';

export interface Usage {
  readonly exitCode: number | null;
  readonly stdout: string;
  readonly stderr: string;
  /** Processor time. */
  readonly milliseconds: number;
  readonly megabytes: number;
}

/**
 * Real Terraform would take minutes over these inputs. This one says how many provider blocks have an override, or
 * that it was given a private copy of the plan, which shows that tfauth did all its work.
 */
const STAND_IN = `#!/bin/sh
case "$1 $2" in
  plan*) find . -name '*tfauth_override.tf' -exec cat {} + | grep -c '^provider' ;;
  apply*/tfauth-*) echo copy ;;
esac
exit 0
`;
/** Linux's `maxRSS` would include the memory of the process that started this one. */
const PROBE = `const fs = require('node:fs');
process.on('exit', () => {
  const kibibytes = Number(/VmHWM:\\s+(\\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]);
  fs.writeFileSync(__filename + '.json', JSON.stringify({ ...process.resourceUsage(), maxRSS: kibibytes }));
});`;

/** A project that `init` has not seen, in which a script stands in for Terraform. */
export async function withStandIn(lab: Lab, files: Record<string, string | Uint8Array>): Promise<Project> {
  const project = await lab.project({ files, init: false });
  project.write(join(project.bin, 'terraform'), STAND_IN, 0o755);
  project.write(join(project.home, 'probe.cjs'), PROBE);
  return project;
}

/** What one run of tfauth's own process takes, as the kernel counts it. */
export async function usageOf(project: Project, ...args: string[]): Promise<Usage> {
  const probe = join(project.home, 'probe.cjs');
  project.write(`${probe}.json`, '');
  const { exitCode, stdout, stderr } = await project.run(['node', '--require', probe, TFAUTH, ...args]);
  if (project.read(`${probe}.json`) === '') throw new Error(`tfauth crashed:\n${stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS }: NodeJS.ResourceUsage = JSON.parse(
    project.read(`${probe}.json`),
  );
  const milliseconds = (userCPUTime + systemCPUTime) / 1000;
  return { exitCode, stdout, stderr, milliseconds, megabytes: Math.round(maxRSS * 0.001024) };
}

export function repeated(count: number, text: (at: number) => string): string {
  return Array.from({ length: count }, (_, at) => text(at)).join('');
}
