import { isRecord } from '../../base/json.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import { object } from '../../terraform/hcl/build.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import { constantIdentity, copyIdentity } from '../override/identity-args.ts';
import type { PluginArgs } from '../override/plugin-args.ts';
import { tokenExpressions } from '../providers/auth-sources.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import type { Evaluable, ProviderIdentity } from '../providers/token-source.ts';
import type { KnownBlock } from './session.ts';

/** What the broker must know of each block beyond its override: secrets, and other modules' providers and sources. */
export async function knownBlocks(
  blocks: readonly { readonly block: KubernetesBlock; readonly pluginArgs: PluginArgs }[],
  configuration: Configuration,
  evaluate: Evaluator,
): Promise<Map<string, KnownBlock>> {
  const foreign = blocks.flatMap(({ block, pluginArgs }) =>
    pluginArgs.identities.flatMap((identity) => [
      identity.provider.module === block.module && !pluginArgs.isConstant
        ? undefined
        : providerBlock(identity),
      identity.foreignSource,
    ]),
  );
  const questions = [
    ...new Set(foreign.flatMap((each) => (each && questionFor(each, configuration)?.text) ?? [])),
  ];
  const answers = questions.length > 0 ? await evaluate(questions) : [];
  const answerTo = new Map(questions.map((text, at) => [text, answers[at]?.value]));

  const valuesOf = (each: Evaluable) => {
    const question = questionFor(each, configuration);
    const answer = question && answerTo.get(question.text);
    return isRecord(answer) ? { ...answer, ...question?.withheld } : constantIdentity(each.body, each.schema);
  };

  const known = new Map<string, KnownBlock>();
  for (const { block, pluginArgs } of blocks) {
    const otherCall = known.get(pluginArgs.id);
    const origins = originsOf(tokenExpressions(block), block.module, configuration);
    known.set(pluginArgs.id, {
      block: otherCall?.block ?? block,
      withheld: pluginArgs.withheld,
      namespaces: () => namespacesIn(configuration),
      variables: origins.flatMap((origin) => (origin.mode === 'variable' ? [`TF_VAR_${origin.name}`] : [])),
      identities: pluginArgs.identities.map((identity, at) => {
        const provider = providerBlock(identity);
        const values = {
          arguments: identity.copy?.withheld ?? (provider ? valuesOf(provider) : {}),
          source: identity.foreignSource && valuesOf(identity.foreignSource),
        };
        // Two calls of one module share an override, and the plugin cannot say which of them it serves.
        const unlessAmbiguous = (key: keyof typeof values) =>
          otherCall && JSON.stringify(otherCall.identities[at]?.[key]) !== JSON.stringify(values[key])
            ? undefined
            : values[key];
        return {
          cloud: identity.cloud,
          role: identity.role,
          provider: identity.provider.key,
          arguments: unlessAmbiguous('arguments'),
          source: unlessAmbiguous('source'),
        };
      }),
    });
  }
  return known;
}

/** Searches the text for arguments, locals and variable defaults whose names end in `namespace`. */
export function namespacesIn({ modules }: Configuration): string[] {
  const pattern = /namespace(?:"?\s*[=:]|"\s*\{[^{}]{0,500}?default\s*=)\s*"([a-z0-9-]{1,63})"/g;
  const texts = modules.flatMap(({ files }) => files.map(({ text }) => text));
  return texts.flatMap((text) => [...text.matchAll(pattern)].flatMap(([, name]) => name ?? []));
}

function providerBlock({ provider: { module, block }, cloud }: ProviderIdentity): Evaluable | undefined {
  return block && { module, body: block.body, schema: cloud.identityArguments };
}

/** The console expression for a root block's computed arguments. The console sees no other module. */
function questionFor({ module, body, schema }: Evaluable, { root }: Configuration) {
  const copy = module === root && !constantIdentity(body, schema) && copyIdentity(body, schema);
  return copy ? { text: object([...copy.plain, ...copy.secret]), withheld: copy.withheld } : undefined;
}
