import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { split } from 'shlex';
import type { Cluster } from '../cluster/index.ts';
import { FIXTURES } from '../paths.ts';
import { install } from '../programs/install.ts';
import { type SetName, TOOLSETS, type Toolset } from '../programs/sets.ts';
import { createEnvironment, type Surroundings } from './environment.ts';
import { installGates } from './gates.ts';
import { type Result, type Run, type RunOptions, startRun } from './run.ts';

export interface ProjectOptions {
  /** A folder under `fixtures/`, or several by destination: `{ '.': 'demo', chart: 'charts/web' }`. */
  readonly fixture?: string | Readonly<Record<string, string>>;
  /** Written on top of the fixture. */
  readonly files?: Readonly<Record<string, string | Uint8Array>>;
  readonly env?: RunOptions['env'];
  readonly toolset?: Toolset;
  /** More programs and providers, such as `terragrunt`, `google` or `tools`. */
  readonly programs?: readonly SetName[];
  /** By default `init` is run if the top folder has Terraform files and no `terragrunt.hcl`. */
  readonly init?: boolean;
  /** The working folder's name. */
  readonly name?: string;
}

/** A string is split as a shell would split it, with nothing expanded. */
type Words = string | readonly string[];

export type Project = Awaited<ReturnType<typeof createProject>>;

export async function createProject(options: ProjectOptions, surroundings: Surroundings, runs: Run[]) {
  const { scratch } = surroundings;
  const { fixture = {}, files = {}, toolset = 'current', programs = [], name = 'project' } = options;
  const { binary, sets } = TOOLSETS[toolset];
  const prefixes: string[] = [];
  for (const set of [...sets, ...programs]) prefixes.push(await install(set));
  const { bin, env: baseEnv } = createEnvironment(surroundings, prefixes);
  const env: Record<string, string | undefined> = { ...baseEnv, ...options.env };
  const gate = installGates(join(scratch, 'gates'), bin);
  const dir = join(scratch, name);
  const path = (file: string) => resolve(dir, file);

  function run(words: Words, settings: RunOptions = {}): Run {
    const cwd = path(settings.cwd ?? '.');
    const started = startRun(toWords(words), { ...settings, cwd, env: { ...env, ...settings.env } });
    runs.push(started);
    return started;
  }
  const runner = (program: string) => (words: Words, settings?: RunOptions) =>
    run([program, ...toWords(words)], settings);
  const terraform = runner(binary);

  function write(file: string, content: string | Uint8Array, mode?: number): void {
    mkdirSync(dirname(path(file)), { recursive: true });
    writeFileSync(path(file), content, { mode });
  }

  mkdirSync(dir, { recursive: true });
  for (const [to, from] of Object.entries(typeof fixture === 'string' ? { '.': fixture } : fixture)) {
    cpSync(resolve(FIXTURES, from), path(to), { recursive: true, verbatimSymlinks: true });
  }
  for (const [file, content] of Object.entries(files)) write(file, content);
  if (options.init ?? isTerraformRoot(dir)) await succeed(terraform('init -input=false'));

  return {
    dir,
    home: baseEnv.HOME,
    tmp: baseEnv.TMPDIR,
    /** First on the PATH; write a script here to add a command. */
    bin,
    /** Changes apply to later runs. */
    env,
    path,
    write,
    read: (file: string) => readFileSync(path(file), 'utf8'),
    /** Every file and folder, sorted, to compare before and after a run. */
    list: () => readdirSync(dir, { recursive: true, encoding: 'utf8' }).sort(),

    run,
    /** The toolset's plain terraform or tofu. */
    terraform,
    terragrunt: runner('terragrunt'),
    tfauth: runner('tfauth'),
    /** The addresses in state. */
    state: async (settings?: RunOptions) =>
      (await succeed(terraform('state list', settings))).stdout.split('\n').filter(Boolean),

    gate,
    /** Holds a run at a gate until the clusters refuse every earlier token. The gate closes again at its end. */
    async outlast(held: Run, clusters: Cluster | Cluster[], gateName?: string): Promise<Result> {
      const { isReached, open, close } = gate(gateName);
      await held.until(isReached);
      await Promise.all([clusters].flat().map((cluster) => cluster.expireTokens()));
      open();
      return await held.finally(close);
    },
  };
}

/** For a step that only prepares a test: throws, with the output, unless it exits 0. */
export async function succeed(run: Run): Promise<Result> {
  const result = await run;
  if (result.exitCode !== 0) throw new Error(`"${run.command}" failed:\n${result.output}`);
  return result;
}

function toWords(words: Words): readonly string[] {
  return typeof words === 'string' ? split(words) : words;
}

function isTerraformRoot(dir: string): boolean {
  const names = readdirSync(dir);
  return !names.includes('terragrunt.hcl') && names.some((name) => /\.(tf|tofu)(\.json)?$/.test(name));
}
