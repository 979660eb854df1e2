import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Authenticator } from './authenticator.ts';
import { type Aws, type AwsOptions, type EksCluster, startAws } from './aws/index.ts';
import { startCluster } from './cluster/index.ts';
import { type ControlPlanes, singleUse } from './cluster/pool.ts';
import { joinEks } from './eks.ts';
import { createProject, type ProjectOptions } from './project/index.ts';
import type { Run } from './project/run.ts';
import { startRelay } from './providers/relay.ts';
import { serve } from './serve.ts';

export type Lab = ReturnType<typeof createLab>;

/** Starts what one test asks for, and in `close` takes it all down or gives it back to the pool. */
export function createLab(pool?: ControlPlanes) {
  const cleanUps: (() => unknown)[] = [];
  const runs: Run[] = [];
  const defer = (cleanUp: () => unknown) => void cleanUps.push(cleanUp);

  function folder(): string {
    const path = realpathSync(mkdtempSync(join(tmpdir(), 'lab-')));
    defer(() => remove(path));
    return path;
  }

  async function aws(options?: AwsOptions) {
    const started = await startAws(options);
    defer(started.close);
    return started;
  }

  async function cluster(...authenticators: Authenticator[]) {
    const started = await startCluster(pool ?? singleUse(folder), authenticators);
    defer(started.release);
    return started;
  }

  return {
    runs,
    defer,
    folder,
    aws,
    cluster,

    /** Pass another's `aws` for two clusters in one account. */
    async eks({ name = 'prod', aws: shared, ...fields }: Partial<EksCluster> & { aws?: Aws } = {}) {
      return joinEks(await cluster(), shared ?? (await aws()), name, fields);
    },

    async project(options: ProjectOptions = {}) {
      const proxy = await serve(() => ({ status: 403, body: 'The lab reaches only loopback' }));
      defer(proxy.close);
      const scratch = folder();
      const relay = await startRelay(folder(), pool?.folder);
      defer(relay.close);
      // The benchmark has no pool, and must pay for every start of a Kubernetes provider as users do.
      const startsOnDemand = pool !== undefined;
      return createProject(
        options,
        { scratch, proxy: proxy.url, relayPort: relay.port, startsOnDemand },
        runs,
      );
    },

    async close(): Promise<void> {
      const errors: unknown[] = [];
      for (const cleanUp of [...runs.map((run) => run.stop), ...cleanUps.splice(0).reverse()]) {
        try {
          await cleanUp();
        } catch (error) {
          errors.push(error);
        }
      }
      if (errors.length > 0) throw new AggregateError(errors, 'The lab could not clean up');
    },
  };
}

function remove(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  } catch {
    // A test left a folder read-only.
    execFileSync('chmod', ['-R', 'u+rwX', path]);
    rmSync(path, { recursive: true, force: true });
  }
}
