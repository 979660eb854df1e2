import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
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

/** Terraform's http backend. It takes state only when the test says so, which keeps a stopping run alive. */
export async function slowBackend(lab: Lab) {
  const backend = { state: '', isLocked: false, isSaving: false, accept: () => {}, reset, text: '' };
  let accepted: Promise<void>;
  function reset() {
    Object.assign(backend, { state: '', isLocked: false, isSaving: false });
    accepted = new Promise((resolve) => {
      backend.accept = resolve;
    });
  }
  reset();
  const { url, close } = await serve(async ({ method, body }) => {
    if (method === 'GET') return { status: backend.state ? 200 : 404, body: backend.state };
    if (method === 'POST') {
      backend.isSaving = true;
      await accepted;
      backend.state = body;
    } else backend.isLocked = method === 'LOCK';
    return { body: '' };
  });
  lab.defer(close);
  const addresses = ['address', 'lock_address', 'unlock_address'].map((key) => `    ${key} = "${url}"\n`);
  backend.text = `terraform {\n  backend "http" {\n${addresses.join('')}  }\n}\n`;
  return backend;
}
