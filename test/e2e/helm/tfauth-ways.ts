import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { createAuthority } from '../../lab/certificates.ts';
import { succeed } from '../../lab/index.ts';
import type { ProjectOptions } from '../../lab/project/index.ts';
import type { Run } from '../../lab/project/run.ts';
import { TF_ENCRYPTION } from '../encryption.ts';
import { CAN_HIDE_SHELL, initWithoutShell, withoutShell } from '../no-shell.ts';
import { type Stack, WITH_TOKEN } from './stack.ts';
import { connect, DESTROY, REFRESH } from './ways.ts';

export interface PluginWay {
  readonly name: string;
  readonly project?: ProjectOptions;
  readonly isSkipped?: boolean;
  arrange?(stack: Stack): unknown;
  /** Runs tfauth. By default it destroys. */
  run?(stack: Stack): Promise<{ ended: Run }>;
  readonly exitCode: 0 | 1;
  readonly release: 'deleted' | 'kept';
}

/** Ways in which tfauth's own plugin could lose a release, where plain Terraform works. */
export const PLUGIN_WAYS: PluginWay[] = [
  {
    name: 'the CA bundle has 1 MB',
    exitCode: 0,
    release: 'deleted',
    arrange(stack) {
      const other = createAuthority('other').cert;
      stack.project.write('bundle.pem', other.repeat(Math.ceil(2 ** 20 / other.length)) + stack.eks.ca);
      connect(stack, WITH_TOKEN.replace('var.cluster_ca', 'file("bundle.pem")'));
    },
  },
  {
    name: 'NODE_OPTIONS loads a file that prints',
    exitCode: 0,
    release: 'deleted',
    arrange({ project }) {
      project.write('noise.cjs', 'console.log("instrumented")');
      project.env.NODE_OPTIONS = `--require ${project.path('noise.cjs')}`;
    },
  },
  {
    name: 'one call of the plugin is killed',
    exitCode: 1,
    release: 'kept',
    async run({ project, at }) {
      project.gate('nodes').close();
      let tfauth: Run;
      const start = () => {
        tfauth = project.tfauth(DESTROY);
        return tfauth;
      };
      // While tfauth is suspended, the plugin waits for its answer.
      const held = await at('access', start, () => tfauth.child.kill('SIGSTOP'));
      await tfauth.until(() => pluginOf(tfauth));
      process.kill(pluginOf(tfauth), 'SIGKILL');
      await tfauth.until(project.gate('nodes').isReached);
      tfauth.child.kill('SIGCONT');
      return held;
    },
  },
  {
    name: 'there is no /bin/sh',
    project: { init: false },
    isSkipped: !CAN_HIDE_SHELL,
    exitCode: 0,
    release: 'kept',
    run: async ({ project }) => ({ ended: withoutShell(project, REFRESH) }),
  },
  {
    name: 'a plan that kept the override is applied with no tfauth on the PATH',
    project: { toolset: 'tofu', env: { TF_ENCRYPTION } },
    exitCode: 1,
    release: 'kept',
    async run({ project }) {
      await succeed(project.tfauth('--live plan -destroy -out=tfplan'));
      rmSync(join(project.bin, 'tfauth'));
      return { ended: project.terraform('apply tfplan') };
    },
  },
];

export async function initIfNeeded({ project }: Stack, way: PluginWay): Promise<void> {
  if (way.project?.init === false) await initWithoutShell(project);
}

/** The process of the plugin in a run's own process group, and not the subshell in which it waits. */
function pluginOf({ child }: Run): number | undefined {
  const table = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,pgid=,args='], { encoding: 'utf8' });
  const rows = table.split('\n');
  const plugin = new RegExp(`^ *(\\d+) +(\\d+) +${child.pid} .*tfauth(\\.js)? credential`);
  const found = rows.flatMap((row) => (plugin.test(row) ? [row.trim().split(/ +/, 2).map(Number)] : []));
  return found.find(([, parent]) => !found.some(([pid]) => pid === parent))?.[0];
}
