import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { cached, lazily } from '../../base/cached.ts';
import { SECOND } from '../../base/duration.ts';
import { orUndefined } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { isRecord } from '../../base/json.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import { addressOf, isResource, originsOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import { planState } from '../../terraform/plan/archive.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { readState, type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import { isOptional, mayRewrite } from '../kubeconfig/writers.ts';
import { tokenSourceOf } from '../providers/token-source.ts';
import { FILE_TYPES, findTokenUses, programUses, type TokenUse } from '../uses/index.ts';
import { tokenSourcesIn } from '../uses/sources.ts';
import { type CallEvidence, usesBehind } from './callers.ts';
import { tokensIn } from './tokens-in.ts';

/** A token that comes from the configuration. */
export interface Provenance {
  /** The auth data sources that may have made it. With none, it is from a variable, remote state or elsewhere. */
  readonly sources: readonly ResourceOrigin[];
  /** The instance that made it, where that is stored. */
  readonly stored?: StateObject | undefined;
  /** The token is only likely to be these sources', so they are merely the first to be tried for a proof. */
  readonly isInferred?: boolean;
}

/** Finds out whether the configuration gave kubectl or helm a token, and from which source. */
export class TokenTracer {
  readonly #objects = lazily(async () => {
    const { plan } = this.query.context;
    return (plan?.archive && planState(plan.archive)) ?? (await this.query.state()) ?? [];
  });
  readonly #holders = lazily(async () => holdersIn(await this.#objects()));
  readonly #uses = lazily(() => {
    const { configuration, env } = this.query.context;
    return { programs: programUses(configuration, env), given: findTokenUses(configuration, env) };
  });
  readonly sources = lazily(() => tokenSourcesIn(this.query.context.configuration));
  readonly #names = new Map<string, Promise<string | undefined>>();

  constructor(
    private readonly query: TerraformQuery,
    /** The texts that give the configuration its values: its own files, and its variables. */
    private readonly inputs: () => readonly string[],
  ) {}

  /** Returns undefined for a token from outside the configuration, or one that cannot be told from such. */
  async trace(cloud: Cloud, evidence: CallEvidence, startedAt: number): Promise<Provenance | undefined> {
    const { token } = evidence;
    const stored = this.#fromHolders(cloud, (await this.#holders()).get(token));
    if (stored) return stored;
    if (this.inputs().some((text) => text.includes(token))) return { sources: [] };

    const behind = usesBehind(evidence, this.#uses());
    if (!behind) return undefined;
    const sourcesOf = (uses: readonly TokenUse[]) =>
      sourcesAmong(
        uses.flatMap(({ origins }) => origins.flatMap(({ resource }) => resource ?? [])),
        cloud,
      );
    if (behind.isCertain) return { sources: sourcesOf(behind.uses) };

    // Terraform saves the state as it goes, so by now that may have this token, or the one that the source did give.
    const { tool, invocation, folder, plan } = this.query.context;
    const latest = holdersIn((await readState(tool, invocation, folder, { timeout: BACKEND_TIMEOUT })) ?? []);
    const saved = this.#fromHolders(cloud, latest.get(token));
    if (saved) return saved;
    const writers = await this.#writersOf(evidence);
    const sources = sourcesOf(writers.length > 0 ? writers : behind.uses);
    const planned = plan?.archive && (await this.#holders());
    const gaveAnother = (source: ResourceOrigin) =>
      [...latest, ...(planned ?? [])].some(
        ([other, holders]) =>
          (planned?.has(other) || (cloud.read(other).issuedAt ?? 0) >= startedAt - SECOND) &&
          holders.some(({ object }) => withoutKeys(object.address) === addressOf(source)),
      );
    const isRefuted = sources.length > 0 && sources.every(gaveAnother);
    return isRefuted ? undefined : { sources, isInferred: writers.length === 0 };
  }

  /** The resources that are sure to have written the token's file. A remote state shows their work only later. */
  async #writersOf({ file, isOld }: CallEvidence): Promise<TokenUse[]> {
    const { configuration, folder } = this.query.context;
    const real = (path: string) => orUndefined(() => realpathSync(resolve(folder, path)));
    const wanted = file && real(file);
    if (!wanted || isOld || mayRewrite(configuration)) return [];
    const writers = this.#uses().given.filter(
      (use) => FILE_TYPES.includes(use.kind) && use.isCertain && !isOptional(use, configuration),
    );
    const paths = await Promise.all(
      writers.map(async ({ body, module }) => {
        const { value } =
          (await this.query.value(body.attribute('filename')?.text ?? 'null', { module })) ?? {};
        return typeof value === 'string' ? real(value) : undefined;
      }),
    );
    return writers.filter((_, at) => paths[at] === wanted);
  }

  #fromHolders(
    cloud: Cloud,
    holders: readonly { object: StateObject }[] | undefined,
  ): Provenance | undefined {
    for (const { object: stored } of holders ?? []) {
      const source = this.sources().find((each) => addressOf(each) === withoutKeys(stored.address));
      if (source) return { sources: [source], stored };
    }
    return (
      holders && {
        sources: sourcesAmong(
          holders.flatMap(({ object }) => this.#originsOf(object)),
          cloud,
        ),
      }
    );
  }

  /** The name of the cluster at a host, where state has it. It saves a search, and the permission for one. */
  clusterName(cloud: Cloud, host: string): Promise<string | undefined> {
    return cached(this.#names, host, async () => {
      const clusters = (await this.#objects()).filter(({ type }) => cloud.clusterTypes.includes(type));
      const { name } =
        clusters
          .map(({ attributes }) => attributes)
          .filter(isRecord)
          .find(({ endpoint }) => typeof endpoint === 'string' && isSameHost(endpoint, host)) ?? {};
      return typeof name === 'string' ? name : undefined;
    });
  }

  /** What the arguments of a stored object's block are built from, such as its `triggers`. */
  #originsOf({ address, mode, type }: StateObject): ResourceOrigin[] {
    const { configuration } = this.query.context;
    const [, path, name = ''] = /^((?:module\.[^.]+\.)*).*\.([^.]+)$/.exec(withoutKeys(address)) ?? [];
    const module = configuration.modules.find((each) => each.address === path?.replace(/\.$/, ''));
    const block = module?.block(mode === 'data' ? 'data' : 'resource', type, name);
    if (!module || !block) return [];
    const values = expressionsIn(block.body, (key) => key !== 'depends_on' && key !== 'provisioner');
    return originsOf(values, module, configuration).filter(isResource);
  }
}

/** The objects that have each token in their attributes. */
function holdersIn(objects: readonly StateObject[]) {
  const pairs = objects.flatMap((object) =>
    tokensIn(JSON.stringify(object.attributes ?? null)).map((token) => ({ token, object })),
  );
  return groupBy(pairs, ({ token }) => token);
}

function sourcesAmong(origins: readonly ResourceOrigin[], cloud: Cloud): ResourceOrigin[] {
  const sources = origins.filter((origin) => tokenSourceOf(origin)?.cloud === cloud);
  return [...new Map(sources.map((source) => [addressOf(source), source])).values()];
}
