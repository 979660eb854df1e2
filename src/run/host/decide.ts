// Decides which provider blocks may plan with the host that the state holds, and with which values.
import { shellFolder } from '../../base/files/paths.ts';
import type { EvidenceContext } from '../../diagnosis/evidence/context.ts';
import { logIn } from '../../diagnosis/evidence/credential.ts';
import { dataSourcesOf } from '../../diagnosis/evidence/owners.ts';
import { evaluateBlock } from '../../diagnosis/evidence/provider.ts';
import { argumentsText } from '../../live/override/render.ts';
import { readFolders } from '../../live/protection/folder-readers.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { KUBERNETES_TYPES, unknownArgument } from '../../live/providers/dialects.ts';
import { secretsIn } from '../../live/providers/secrets.ts';
import { tokenSourceOf } from '../../live/providers/token-source.ts';
import { destroys, flagValue } from '../../terraform/command-line/arguments.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { addressOf } from '../../terraform/config/trace.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import { providerOf } from '../../terraform/output/address.ts';
import { evaluatorFor } from '../../terraform/query/evaluator.ts';
import { TerraformQuery } from '../../terraform/query/index.ts';
import { mayCopyState, onCopyOf } from '../../terraform/query/state-copy.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { clusterOrigins, instancesOf, managersOf } from './clusters.ts';
import { type Deferral, deferralOf, isMintable } from './deferral.ts';
import { whyCloudDisagrees } from './same-cluster.ts';
import { bodyOf, type StoredHost } from './stored-hosts.ts';
import { awaitedBy, type Planned } from './unknown-arguments.ts';

export interface Refusal {
  readonly block: KubernetesBlock;
  readonly why: string;
}

/** A block that is in neither list has its host, or a cluster that is to be created or replaced. */
export interface Decision {
  readonly hosts: readonly StoredHost[];
  readonly refusals: readonly Refusal[];
  /** Why nothing could be found out. */
  readonly problem?: string;
}

export interface Circumstances {
  readonly run: Run;
  readonly prepared: PreparedRun;
  readonly configuration: Configuration;
  readonly state: { readonly text: string; readonly objects: readonly StateObject[] };
}

type Context = Circumstances & Planned & { readonly evidence: EvidenceContext };

/** In earlier versions, `try` and `can` are unknown as soon as they name an unknown value, even an unused one. */
const HAS_EXACT_TRY = { terraform: 1006, tofu: 1008 };

/** Terraform may be suspended meanwhile, so nothing here takes the state's lock. */
export async function decideStoredHosts(given: Circumstances): Promise<Decision> {
  const { run, prepared, configuration, state } = given;
  const { invocation, env, overrides } = prepared;
  const protections = overrides.protections.filter(
    ({ block }) => clusterOrigins(block, configuration).length > 0,
  );
  const asked = { ...run, env, invocation, configuration, lockless: true, state };
  const first = new TerraformQuery(asked);
  const preview =
    protections.length > 0 &&
    (await first.preview(
      targetsFor(
        protections.map(({ block }) => block),
        given,
      ),
    ));
  if (!preview) {
    const failure = `a plan of the cluster alone failed (${first.errors[0]?.summary ?? 'no answer in time'})`;
    return {
      hosts: [],
      refusals: [],
      problem: whyNotOnDisk(configuration, env, false) ? 'the run may be remote' : failure,
    };
  }

  const planned = { configuration, changes: preview.changes };
  const deferrals = protections.flatMap(
    (protection) => deferralOf(protection, planned, state.objects, destroys(invocation)) ?? [],
  );
  // A block is evaluated with what the preview has read, and with the state's objects where it has read nothing.
  const standIns = deferrals.flatMap(({ clusters }) =>
    clusters.map((each) => ({ ...each.stored, address: each.planned.address })),
  );
  const objects = new Map(
    [...state.objects, ...standIns, ...preview.objects].map((each) => [each.address, each]),
  );
  // The console locks a state that is encrypted, and so not copied. It can do without: questions carry their objects.
  const evaluate = evaluatorFor(mayCopyState(asked) ? asked : onCopyOf('', asked));
  const query = new TerraformQuery(
    { ...asked, state: { ...state, objects: [...objects.values()] } },
    evaluate,
  );
  const context = { ...given, ...planned, evidence: { ...run, query } };
  const outcomes = await Promise.all(deferrals.map((deferral) => decideOn(deferral, context)));
  return {
    hosts: outcomes.filter((each) => 'values' in each),
    refusals: outcomes.filter((each) => 'why' in each),
  };
}

/** What the blocks are built from, and the resources that manage their clusters, on which they need not depend. */
function targetsFor(blocks: readonly KubernetesBlock[], { configuration, state }: Circumstances): string[] {
  const origins = blocks.flatMap((block) => clusterOrigins(block, configuration));
  const managers = origins
    .flatMap((origin) => instancesOf(origin, state.objects))
    .flatMap((stored) => managersOf(stored, state.objects));
  // A Kubernetes provider's own data source would need the very host that is in question.
  const sources = dataSourcesOf(blocks, configuration).filter(
    (address) => !KUBERNETES_TYPES.includes(providerOf(address) ?? ''),
  );
  return [...new Set([...sources, ...origins.map(addressOf), ...managers.map(({ address }) => address)])];
}

async function decideOn(deferral: Deferral, context: Context): Promise<StoredHost | Refusal> {
  const { protection, clusters, managers, doubt } = deferral;
  const { block } = protection;
  const { run, evidence } = context;
  const release = await run.tool.version();
  // The plugin's override has each argument inside `try` or `can`.
  const fallsBack =
    protection.kind !== 'live' ||
    (release !== undefined && release.version >= HAS_EXACT_TRY[release.flavour]);
  const obstacle =
    doubt ??
    whyNoOverride(deferral, context) ??
    whyNotInThisCommand(fallsBack, context) ??
    (await Promise.all(clusters.map((cluster) => whyCloudDisagrees(cluster, evidence)))).find(Boolean);
  if (obstacle) return { block, why: obstacle };

  const keys = await instanceKeys(block, evidence);
  if (!keys) return { block, why: 'tfauth cannot evaluate its for_each' };
  const instances = await Promise.all(keys.map((key) => valuesFor(deferral, key, context)));
  const why = instances.find((each) => typeof each === 'string');
  if (why !== undefined) return { block, why };
  return {
    block,
    names: Object.keys(instances[0] ?? {}),
    values: Object.fromEntries(keys.map((key, at) => [key ?? '', instances[at]])),
    fallsBack,
    sources: clusters.map(({ planned }) => planned.address),
    clusters: managers,
  };
}

/** The keys of a block with OpenTofu's `for_each`. Any other block has one instance, with no key. */
async function instanceKeys({ provider, module }: KubernetesBlock, { query }: EvidenceContext) {
  const forEach = provider.body.attribute('for_each');
  if (!forEach) return [undefined];
  const { value } = (await query.value(`[for key, _ in ${forEach.text} : key]`, { module })) ?? {};
  return Array.isArray(value) ? value.map(String) : undefined;
}

/** One instance's values for its unknown arguments, or why there are none. */
async function valuesFor(
  deferral: Deferral,
  key: string | undefined,
  context: Context,
): Promise<Record<string, unknown> | string> {
  const { protection, unknown } = deferral;
  const { module, provider } = protection.block;
  const { evidence } = context;
  const index = key === undefined ? undefined : quote(key);
  const address = [module.address, `provider.${provider.name}[${index}]`].filter(Boolean).join('.');
  const place = index === undefined ? { module } : { module, block: provider, address };
  const stored = unknown.filter((argument) => !isMintable(argument));
  const needsToken = unknown.some(isMintable) && !pluginHasAllItNeeds(deferral, context);
  const [evaluated, login] = await Promise.all([
    Promise.all(stored.map(({ expression }) => evidence.query.value(expression.text, place))),
    needsToken
      ? evaluateBlock(protection, evidence, Date.now(), index).then((it) => logIn(it, true, evidence))
      : undefined,
  ]);
  const unevaluated = stored.find((_, at) => !evaluated[at]);
  if (unevaluated) return `tfauth cannot evaluate its ${unevaluated.name}`;
  if (login && login.credential !== 'fresh')
    return `its token is deferred too, and tfauth cannot make one${login.problem ? ` (${login.problem})` : ''}`;
  const values = Object.fromEntries(stored.map(({ name }, at) => [name, evaluated[at]?.value]));
  return login ? { ...values, token: login.token } : values;
}

/** The plugin then mints and renews by itself. It must do without its environment, where the unknown token is. */
function pluginHasAllItNeeds({ protection, unknown }: Deferral, planned: Planned): boolean {
  if (
    protection.kind !== 'live' ||
    protection.conditions?.condition !== 'true' ||
    protection.pluginArgs.secrets
  )
    return false;
  const sources = unknown.flatMap(({ awaited }) => awaited).filter(tokenSourceOf);
  const isArgument = (name: string) => name !== 'depends_on';
  return sources.every(
    ({ block, module }) => awaitedBy(expressionsIn(block.body, isArgument), module, planned).length === 0,
  );
}

function whyNotInThisCommand(fallsBack: boolean, { run, prepared: { invocation } }: Circumstances) {
  const isPlan = invocation.command === 'plan';
  const skipRefresh = 'Add -refresh=false, with which Terraform takes it from the state';
  if (isPlan)
    return destroys(invocation) && flagValue(invocation, 'out')
      ? `a saved plan to destroy would have no host when it is applied. ${skipRefresh}`
      : undefined;
  const inTwoSteps = 'Run "tfauth plan -out=tfplan", and then "tfauth apply tfplan"';
  return fallsBack
    ? undefined
    : `this version of ${run.tool.name} can take it only in a plan. ${destroys(invocation) ? skipRefresh : inTwoSteps}`;
}

function whyNoOverride(
  { protection: { block }, unknown }: Deferral,
  { run, prepared, configuration }: Circumstances,
) {
  const { settings, env } = run;
  const { dialect, provider, module } = block;
  if (settings.live === false) return 'overrides are off';
  const onDisk =
    whyNotOnDisk(configuration, env, Boolean(flagValue(prepared.invocation, 'out'))) ??
    (readFolders(configuration, shellFolder(env))(module)
      ? 'the configuration lists or archives its folder, and would see the override; add --live if that is harmless'
      : undefined);
  if (prepared.withoutOverride) return 'Terraform rejected the override';
  if (onDisk && !settings.live) return onDisk;
  if (!dialect) return `tfauth cannot write an override for the ${block.type} provider`;
  if (
    configuration.modules.some(
      (other) => other !== module && other.folder === module.folder && configuration.callerOf(other),
    )
  )
    return 'its module is called more than once, and the calls share one override';
  const misspelt = unknownArgument(provider.body, dialect);
  if (misspelt) return `tfauth does not know its argument ${misspelt}`;
  const names = unknown.map(({ name }) => name);
  const text = argumentsText([{ block, body: bodyOf({ block, names, fallsBack: true }, 'null') }]);
  return secretsIn(connectionOf(block, dialect)).some((secret) => text.includes(secret.text))
    ? 'the override would have to copy a secret that is written out'
    : undefined;
}
