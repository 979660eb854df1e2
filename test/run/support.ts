import { ProgressLog } from '../../src/run/attempt/progress-log.ts';
import {
  type Invocation,
  parseInvocation,
  toCommandLine,
} from '../../src/terraform/command-line/arguments.ts';
import { parseConfiguration, type Sources } from '../../src/terraform/config/index.ts';
import type { Progress } from '../../src/terraform/output/diagnostic.ts';

export function invocationOf(line: string, env = {}): Invocation {
  const invocation = parseInvocation(line.split(' '), env);
  if (!invocation) throw new Error(`Terraform would reject "${line}"`);
  return invocation;
}

export const lineOf = (invocation: Invocation) => toCommandLine(invocation, {}).args.join(' ');

/** Each step is a stage, an action and an address: `completed create a.b`. */
export function progressLogOf(...steps: string[]): ProgressLog {
  const progressLog = new ProgressLog();
  for (const step of steps) progressLog.record(progressOf(step));
  return progressLog;
}

export function progressOf(step: string): Progress {
  const [stage, action, ...address] = step.split(' ');
  return { stage, action, address: address.join(' ') } as Progress;
}

/** One `main.tf` for each module key. */
export function sourcesOf(texts: Record<string, string>, folder = '/project'): Sources {
  const modules = Object.entries(texts).map(([key, text]) => ({
    key,
    folder: key ? `${folder}/${key}` : folder,
    files: [{ name: 'main.tf', text }],
  }));
  return { modules, lockFile: '' };
}

export const configurationOf = (texts: Record<string, string>) =>
  parseConfiguration(sourcesOf(texts), 'terraform');
