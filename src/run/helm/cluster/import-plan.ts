// Has the helm provider itself look for releases. It hides its errors from a refresh and a deletion, but not from an
// import, and a plan that imports writes nothing.
import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { overlay } from '../../../base/files/overlay.ts';
import { removeQuietly } from '../../../base/files/temp-folder.ts';
import type { ReleaseNames } from '../../../diagnosis/evidence/releases.ts';
import { OVERRIDE_ENDING, overrideName } from '../../../live/override/name.ts';
import { flag } from '../../../terraform/command-line/arguments.ts';
import type { Module } from '../../../terraform/config/module.ts';
import { quote } from '../../../terraform/hcl/quote.ts';
import type { Diagnostic } from '../../../terraform/output/diagnostic.ts';
import { errorsIn } from '../../../terraform/output/parser.ts';
import type { QueryContext } from '../../../terraform/query/context.ts';
import { withPlanVariables } from '../../../terraform/query/evaluator.ts';
import { TerraformQuery } from '../../../terraform/query/index.ts';
import { mayCopyState, onCopyOf } from '../../../terraform/query/state-copy.ts';
import { PlannedActions } from '../planned-actions.ts';
import type { Owner } from './connection.ts';

/** `isSettled` is false if the plan changes what the provider depends on, which may have left an argument unknown. */
export type Finding =
  | { readonly kind: 'found' }
  | { readonly kind: 'absent' }
  | { readonly kind: 'error'; readonly message: string; readonly isSettled: boolean };

const NAME = 'tfauth_import';

/**
 * Plans to import releases of one namespace, in a private view of the configuration. A release has no finding if the
 * plan did not get as far as the provider. `driver` takes the place of the provider's own.
 */
export async function planImports(
  context: QueryContext,
  owner: Owner,
  releases: readonly ReleaseNames[],
  driver?: string,
): Promise<(Finding | undefined)[]> {
  const { scratch, state, configuration } = context;
  const { module, provider } = owner.protection.block;
  const given = await withPlanVariables(
    state && mayCopyState(context) ? onCopyOf(state.text, context) : context,
  );
  if (!given) return [];
  const folder = realpathSync(context.folder);
  const pathIn = (each: Module, name: string) =>
    join(folder, relative(configuration.root.folder, each.folder), name);
  const addresses = releases.map((_, at) =>
    [module.address, `helm_release.${NAME}_${at}`].filter(Boolean).join('.'),
  );
  const imports = releases.map(
    ({ namespace, name }, at) =>
      `import {\nto = ${addresses[at]}\nid = ${quote(`${namespace}/${name}`)}\n}\n`,
  );
  const files = new Map([
    [pathIn(configuration.root, `${NAME}s.tf`), imports.join('')],
    [pathIn(module, `${NAME}_targets.tf`), releases.map((_, at) => resource(at, owner)).join('')],
  ]);
  if (driver && provider.body.attribute('helm_driver')) {
    const alias = provider.alias ? `alias = ${quote(provider.alias)}\n` : '';
    const text = `provider ${quote(provider.name)} {\n${alias}helm_driver = ${quote(driver)}\n}\n`;
    files.set(pathIn(module, overrideName(module.files.map(({ name }) => name))), text);
  }

  const target = scratch.path(randomUUID());
  try {
    // An override of tfauth's may vanish at any moment, and its plugin would take this plan for the run.
    const chdir = overlay(target, folder, files, (name) => name.endsWith(OVERRIDE_ENDING));
    const invocation = { ...given.invocation, chdir, global: [`-chdir=${chdir}`] };
    const env = driver ? { ...given.env, HELM_DRIVER: driver } : given.env;
    const query = new TerraformQuery({ ...given, invocation, env, plan: undefined });
    const ended = await query.tryPlan(addresses, [flag('refresh', 'false')]);
    const plan = new PlannedActions();
    plan.read(Buffer.from(ended?.stdout ?? ''));
    const isSettled = plan.addresses('create', 'update', 'replace', 'read').length === 0;
    const errors = errorsIn(ended?.stderr ?? '');
    return releases.map(({ name }, at) => findingIn(errors, name, at, isSettled));
  } finally {
    removeQuietly(target);
  }
}

/** Its condition fails once the import has worked, before the provider would look for a chart or print any values. */
function resource(at: number, { protection, key }: Owner): string {
  return `resource "helm_release" "${NAME}_${at}" {
  provider = ${protection.block.provider.key}${key === undefined ? '' : `[${key}]`}
  name     = "tfauth"
  chart    = "tfauth"
  lifecycle {
    precondition {
      condition     = plantimestamp() == path.root
      error_message = "${foundText(at)}"
    }
  }
}
`;
}

const foundText = (at: number) => `The provider found release ${at}.`;

function findingIn(
  errors: readonly Diagnostic[],
  name: string,
  at: number,
  isSettled: boolean,
): Finding | undefined {
  const details = errors.map(({ detail }) => detail.replace(/\s+/g, ' ').trim());
  if (details.some((detail) => detail.endsWith(foundText(at)))) return { kind: 'found' };
  const lead = `Unable to get Helm release ${name}: `;
  const message = details.find((detail) => detail.startsWith(lead))?.slice(lead.length);
  if (message === undefined) return undefined;
  return /^release:? not found$/.test(message) ? { kind: 'absent' } : { kind: 'error', message, isSettled };
}
