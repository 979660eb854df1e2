import { cloudOf } from '../clouds/registry.ts';
import type { KubernetesBlock } from '../live/blocks.ts';
import { tokenSourceOf } from '../live/logins.ts';
import { tokenExpressions } from '../live/protection.ts';
import { flag, flagsNamed } from '../terraform/arguments.ts';
import { singleUseFile } from '../terraform/named-files.ts';
import { planState, readPlan } from '../terraform/saved-plan.ts';
import { readState, type StateObject, withoutKeys } from '../terraform/state.ts';
import { addressOf, isResource, type ResourceOrigin } from '../terraform/trace.ts';
import { tokenOrigins } from './auth-sources.ts';
import type { Run } from './context.ts';
import { evaluatorFor } from './evaluator.ts';
import { reusesStoredValues } from './refresh.ts';
import type { Stage } from './stage.ts';

/** A time, 0 if long ago; or a life that begins when Terraform reads or opens one of these sources. */
export type Death =
  | { readonly at: number }
  | { readonly lifetime: number; readonly sources: readonly string[]; readonly isEphemeral?: boolean };

/** When the token that Terraform is about to give a block dies. Undefined if that cannot be told. */
export async function tokenDeath(
  run: Run,
  stage: Stage,
  block: KubernetesBlock,
  /** The data sources that a saved plan leaves to be read when it is applied. */
  deferred: readonly string[],
): Promise<Death | undefined> {
  const { invocation, subject, env } = stage;
  // Asking Terraform would use the variables up.
  if (singleUseFile(run.folder, invocation)) return undefined;
  const [token] = tokenExpressions(block);
  if (!token || !subject.configuration) return latestDeath(run, [env.KUBE_TOKEN]);
  const sources = tokenOrigins(block, subject.configuration).filter(isResource);
  if (sources.length > 0) return deathBySources(run, stage, sources, deferred);
  const inRoot = block.module === subject.configuration.root;
  const [evaluated] = inRoot ? await evaluatorFor(run, invocation, subject.plan, env)([token.text]) : [];
  return latestDeath(run, [evaluated?.value]);
}

async function deathBySources(
  run: Run,
  stage: Stage,
  sources: readonly ResourceOrigin[],
  deferred: readonly string[],
): Promise<Death | undefined> {
  const { invocation, subject } = stage;
  const addresses = sources.filter(({ mode }) => mode === 'data').map(addressOf);
  const [cloud] = sources.flatMap((source) => tokenSourceOf(source)?.cloud ?? []);
  const lifetime = cloud && run.keeper.minter.timing(cloud).lifetime;
  if (sources.some(({ mode }) => mode === 'ephemeral'))
    return lifetime ? { lifetime, sources: sources.map(addressOf), isEphemeral: true } : undefined;

  const isStored = subject.plan
    ? !addresses.some((address) => deferred.includes(address))
    : await reusesStoredValues(invocation, () => run.tool.release());
  if (lifetime && !isStored) return { lifetime, sources: addresses };
  if (subject.plan && !isStored) return undefined;

  const state = subject.plan?.archive
    ? planState(subject.plan.archive)
    : isStored
      ? await readState(run.tool, invocation, run.folder)
      : await readAhead(run, stage, sources);
  const objects = (state ?? []).filter(({ address }) => addresses.includes(withoutKeys(address)));
  return latestDeath(
    run,
    objects.flatMap(({ attributes }) => stringsIn(attributes)),
  );
}

/** A targeted plan reads the data sources as the command will, and writes no state. */
async function readAhead(
  run: Run,
  { invocation, env }: Stage,
  sources: readonly ResourceOrigin[],
): Promise<StateObject[] | undefined> {
  const path = run.scratch.path('sources.tfplan');
  const flags = [
    ...flagsNamed(invocation, 'var', 'var-file', 'state'),
    ...sources.map((source) => flag('target', addressOf(source))),
    ...[flag('input', 'false'), flag('lock', 'false'), flag('out', path)],
  ];
  const { exitCode } = await run.tool.capture(
    { ...invocation, command: 'plan', flags, operands: [] },
    { env },
  );
  try {
    return exitCode === 0 ? planState(readPlan(path)) : undefined;
  } catch {
    return undefined;
  }
}

/** Of several tokens tfauth cannot tell which is the block's, so only the last death is certain. */
async function latestDeath(
  { keeper: { minter }, env, folder }: Run,
  values: readonly unknown[],
): Promise<Death | undefined> {
  const deaths = await Promise.all(
    values.flatMap((token) => {
      const cloud = typeof token === 'string' ? cloudOf(token) : undefined;
      if (!cloud || typeof token !== 'string') return [];
      const timing = minter.timing(cloud);
      const ask = () =>
        minter.identify(token, { cloud, identity: { arguments: {}, env, cwd: folder }, cluster: {} });
      return [
        timing.deathOf(cloud.read(token)) ??
          ask().then(
            (standing) => (standing.dead ? 0 : timing.deathOf(standing)),
            () => undefined,
          ),
      ];
    }),
  );
  return deaths.length === 0 || deaths.includes(undefined)
    ? undefined
    : { at: Math.max(...deaths.map(Number)) };
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return value instanceof Object ? Object.values(value).flatMap(stringsIn) : [];
}
