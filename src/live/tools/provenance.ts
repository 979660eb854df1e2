import { cached, lazily } from '../../base/cached.ts';
import { groupBy } from '../../base/groups.ts';
import { isRecord } from '../../base/json.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import { addressOf, isResource, originsOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import { planState } from '../../terraform/plan/archive.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import { tokenSourceOf } from '../providers/token-source.ts';
import { findTokenUses, programUses } from '../uses/index.ts';
import { tokenSourcesIn } from '../uses/sources.ts';
import { type CallEvidence, usesBehind } from './callers.ts';
import { tokensIn } from './tokens-in.ts';

/** A token that comes from the configuration. */
export interface Provenance {
  /** The auth data sources that may have made it. With none, it is from a variable, remote state or elsewhere. */
  readonly sources: readonly ResourceOrigin[];
  /** The instance that made it, where that is stored. */
  readonly stored?: StateObject | undefined;
}

/** Finds out whether the configuration gave kubectl or helm a token, and from which source. */
export class TokenTracer {
  readonly #objects = lazily(async () => {
    const { plan } = this.query.context;
    return (plan?.archive && planState(plan.archive)) ?? (await this.query.state()) ?? [];
  });
  readonly #holders = lazily(async () => {
    const pairs = (await this.#objects()).flatMap((object) =>
      tokensIn(JSON.stringify(object.attributes ?? null)).map((token) => ({ token, object })),
    );
    return groupBy(pairs, ({ token }) => token);
  });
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
  async trace(cloud: Cloud, evidence: CallEvidence): Promise<Provenance | undefined> {
    const { token } = evidence;
    const holders = ((await this.#holders()).get(token) ?? []).map(({ object }) => object);
    const ofCloud = (origins: readonly ResourceOrigin[]) => {
      const sources = origins.filter((origin) => tokenSourceOf(origin)?.cloud === cloud);
      return [...new Map(sources.map((source) => [addressOf(source), source])).values()];
    };
    for (const stored of holders) {
      const source = this.sources().find((each) => addressOf(each) === withoutKeys(stored.address));
      if (source) return { sources: [source], stored };
    }
    if (holders.length > 0) return { sources: ofCloud(holders.flatMap((holder) => this.#originsOf(holder))) };
    if (this.inputs().some((text) => text.includes(token))) return { sources: [] };

    const origins = usesBehind(evidence, this.#uses())?.flatMap((use) => use.origins);
    return origins && { sources: ofCloud(origins.flatMap(({ resource }) => resource ?? [])) };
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
