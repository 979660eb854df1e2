import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { startHttpBackend } from '../../lab/http-backend.ts';
import type { Lab, Project } from '../../lab/index.ts';
import type { ProjectOptions } from '../../lab/project/index.ts';
import type { Run } from '../../lab/project/run.ts';
import { serve } from '../../lab/serve.ts';

export const OVERRIDE = 'zzz_tfauth_override.tf';
export const APPLY = 'apply -auto-approve';

/** OpenTofu finds the lab's providers only by their full address. */
export const requiring = (...names: string[]) =>
  `terraform {\n  required_providers {\n${names
    .map((name) => `    ${name} = { source = "registry.terraform.io/hashicorp/${name}" }\n`)
    .join('')}  }\n}\n`;

export const configMap = (name: string, after = '') =>
  `resource "kubernetes_config_map_v1" "${name}" {\n  metadata {\n    name = "${name}"\n  }\n  depends_on = [${after}]\n}\n`;

/** A project whose provider gets an override. Unless a test adds a resource, it needs no cluster. */
export async function wrapped(lab: Lab, options: ProjectOptions = {}): Promise<Project> {
  const unused = await serve(() => ({ status: 404, body: '' }));
  lab.defer(unused.close);
  return lab.project({
    fixture: 'wrapper',
    ...options,
    files: { 'versions.tf': requiring('kubernetes'), ...options.files },
    env: { TF_VAR_host: unused.url, TF_VAR_token: 'k8s-aws-v1.unused', ...options.env },
  });
}

/** A project with no provider, which is the cheapest to run. */
export function bare(lab: Lab, main: string, options: ProjectOptions = {}): Promise<Project> {
  return lab.project({ init: false, ...options, files: { 'main.tf': main, ...options.files } });
}

/** Overrides, leases, private folders and Terraform's lock. */
export function traces(project: Project): string[] {
  const temporary = existsSync(project.tmp) ? readdirSync(project.tmp) : [];
  return [...project.list(), ...temporary].filter((name) => /tfauth[-_]|\.lock\.info$/.test(name));
}

export function pidOf(run: Run): number {
  if (run.child.pid === undefined) throw new Error(`"${run.command}" did not start`);
  return run.child.pid;
}

export function childrenOf(run: Run): number[] {
  const rows = execFileSync('ps', ['-A', '-o', 'ppid=', '-o', 'pid='], { encoding: 'utf8' }).split('\n');
  return rows
    .map((row) => row.trim().split(/\s+/).map(Number))
    .flatMap(([parent, pid]) => (parent === pidOf(run) && pid ? [pid] : []));
}

export const shell = (project: Project, line: string) => project.run(['bash', '-c', line]);

/** A backend that takes state only when the test calls `accept`. */
export async function slowBackend(lab: Lab) {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  backend.resetAndHold();
  return backend;
}
