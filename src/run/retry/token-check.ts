import { MINUTE } from '../../base/duration.ts';
import { FixedTokenError } from '../../base/errors.ts';
import type { Inspection } from '../../diagnosis/evidence/provider.ts';
import { isRefused, staysRefused } from '../../live/broker/probe.ts';
import { tokenExpressions, tokenOrigins } from '../../live/providers/auth-sources.ts';
import { describeBlock, type KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Run } from '../context.ts';
import type { FailedAttempt } from '../failed-attempt.ts';

const GRANT_WAIT = MINUTE;

/** Why another attempt would be refused as well. Undefined when it may work, or nothing can be established. */
export async function whyTokenWouldBeRefused(
  run: Run,
  { prepared, result, inspect }: FailedAttempt,
): Promise<string | undefined> {
  const { configuration } = prepared.loaded;
  if (!configuration) return undefined;
  const tokenVariables = run.settings.clusters.flatMap(({ tokenEnv }) => tokenEnv ?? []);
  const wait = {
    timeout: result.mayHaveGranted ? GRANT_WAIT : 0,
    stopped: run.stopped,
    onWait: () =>
      run.reporter.warn(
        'waiting up to a minute, in case access that this run granted has yet to take effect',
      ),
  };
  const reasons = (await inspect()).map(async (inspection) => {
    const isRenewable =
      canChange(inspection.block, configuration, tokenVariables) &&
      !(await repeatsFixedToken(run, inspection));
    const fresh = isRenewable || inspection.wasReported ? await freshToken(run, inspection) : undefined;
    const token = fresh ?? (isRenewable ? undefined : inspection.token);
    if (!token) return undefined;
    if (!(await staysRefused(() => isRefused(inspection.access, token), wait))) return undefined;
    const label = describeBlock(inspection.block);
    return fresh
      ? `the cluster refuses a fresh token for ${label} too`
      : `${label} would get the same refused token again`;
  });
  return (await Promise.all(reasons)).find(Boolean);
}

/** Whether a retry can get another token: from a data source, a file, or a variable that tfauth sets. */
export function canChange(
  block: KubernetesBlock,
  configuration: Configuration,
  tokenVariables: readonly string[],
): boolean {
  const origins = tokenOrigins(block, configuration);
  if (tokenExpressions(block).some(({ text }) => text.includes('file('))) return true;
  if (origins.length === 0) return tokenVariables.includes('KUBE_TOKEN');
  return origins.some(
    (origin) => origin.mode !== 'variable' || tokenVariables.includes(`TF_VAR_${origin.name}`),
  );
}

/** Whether the data source would only repeat a fixed token from the environment. */
async function repeatsFixedToken({ broker }: Run, { session }: Inspection): Promise<boolean> {
  const target = session?.candidates.find(({ role }) => role === 'traced')?.target;
  if (!target) return false;
  return broker.minter.obtain(target, true).then(
    () => false,
    (error) => error instanceof FixedTokenError,
  );
}

/** A new token for the identity that the next attempt will have, where that is known. */
async function freshToken(
  { broker }: Run,
  { session, wasReported }: Inspection,
): Promise<string | undefined> {
  if (!session) return undefined;
  if (!wasReported) await session.renewal.getToken();
  const { identity, isAssumed } = session.renewal;
  if (!identity || (isAssumed && !wasReported)) return undefined;
  return (await broker.minter.obtain(identity.target, true).catch(() => undefined))?.token;
}
