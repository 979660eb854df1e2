import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../base/duration.ts';
import { probe } from '../live/access.ts';
import { describeBlock } from '../live/blocks.ts';
import { tokenExpressions } from '../live/protection.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { tokenOrigins } from './auth-sources.ts';
import type { Run } from './context.ts';
import type { Inspection } from './inspect.ts';

const GRANT_WAIT = MINUTE;

/** Why another attempt would be refused as well. Undefined when it may work, or nothing can be established. */
export async function whyHopeless(
  run: Run,
  inspection: Inspection,
  configuration: Configuration,
  mayBeGranted: boolean,
): Promise<string | undefined> {
  const label = describeBlock(inspection.block);
  const isRenewable = canChange(run, inspection, configuration);
  const fresh = isRenewable || inspection.wasReported ? await freshToken(run, inspection) : undefined;
  const token = fresh ?? (isRenewable ? undefined : inspection.token);
  if (!token) return undefined;
  const deadline = Date.now() + GRANT_WAIT;
  while ((await probe(inspection.access, token)).outcome === 'refused') {
    if (!mayBeGranted || Date.now() > deadline || run.stopped.aborted) {
      return fresh
        ? `the cluster refuses a fresh token for ${label} too`
        : `${label} would get the same refused token again`;
    }
    run.reporter.warn('waiting up to a minute, in case access that this run granted has yet to take effect');
    await sleep(2 * SECOND);
  }
  return undefined;
}

/** A new token for the identity that the next attempt will have, where that is known. */
async function freshToken(
  { keeper }: Run,
  { contact, wasReported }: Inspection,
): Promise<string | undefined> {
  if (!contact) return undefined;
  if (!wasReported) await contact.credential.supply();
  const { login, isAssumed } = contact.credential;
  if (!login || (isAssumed && !wasReported)) return undefined;
  return (await keeper.minter.obtain(login.target, true).catch(() => undefined))?.token;
}

/** Terraform reads data sources and files again, and tfauth hands out its variables again; other variables stay. */
function canChange({ settings }: Run, { block }: Inspection, configuration: Configuration): boolean {
  const handedOut = settings.clusters.map(({ tokenEnv }) => tokenEnv);
  const origins = tokenOrigins(block, configuration);
  if (tokenExpressions(block).some(({ text }) => text.includes('file('))) return true;
  if (origins.length === 0) return handedOut.includes('KUBE_TOKEN');
  return origins.some((origin) => origin.mode !== 'variable' || handedOut.includes(`TF_VAR_${origin.name}`));
}
