import { isRecord } from '../base/json.ts';
import type { Configuration } from '../terraform/configuration.ts';
import type { Evaluated } from '../terraform/console.ts';
import { originsOf } from '../terraform/trace.ts';
import type { KubernetesBlock } from './blocks.ts';
import type { Handover } from './handover.ts';
import { object } from './hcl-text.ts';
import { constantIdentity, copyIdentity } from './identity-copy.ts';
import type { KnownBlock } from './keeper.ts';
import { tokenExpressions } from './protection.ts';

/** Has Terraform evaluate expressions of the root module. */
export type Evaluator = (expressions: readonly string[]) => Promise<Evaluated[]>;

/** What the broker must know of each block beyond its override: secrets, and other modules' providers. */
export async function knownBlocks(
  blocks: readonly { readonly block: KubernetesBlock; readonly handover: Handover }[],
  configuration: Configuration,
  evaluate: Evaluator,
): Promise<Map<string, KnownBlock>> {
  const logins = blocks.flatMap(({ block, handover }) =>
    handover.logins.map((login) => ({ ...login, block })),
  );
  const questions = [
    ...new Set(logins.flatMap((login) => questionFor(login, login.block, configuration)?.text ?? [])),
  ];
  const answers = questions.length > 0 ? await evaluate(questions) : [];

  const argumentsOf = (login: Handover['logins'][number], block: KubernetesBlock) => {
    if (login.copy) return login.copy.withheld;
    const question = questionFor(login, block, configuration);
    const answer = question && answers[questions.indexOf(question.text)]?.value;
    if (isRecord(answer)) return { ...answer, ...question?.withheld };
    return login.provider.block
      ? constantIdentity(login.provider.block.body, login.cloud.identityArguments)
      : {};
  };

  const known = new Map<string, KnownBlock>();
  for (const { block, handover } of blocks) {
    const twin = known.get(handover.id);
    const origins = originsOf(tokenExpressions(block), block.module, configuration);
    known.set(handover.id, {
      block: twin?.block ?? block,
      namespaces: () => namespacesIn(configuration),
      variables: origins.flatMap((origin) => (origin.mode === 'variable' ? [`TF_VAR_${origin.name}`] : [])),
      logins: handover.logins.map((login, at) => {
        const values = argumentsOf(login, block);
        // Two calls of one module share an override, and the plugin cannot say which of them it serves.
        const isAmbiguous = twin && JSON.stringify(twin.logins[at]?.arguments) !== JSON.stringify(values);
        return {
          cloud: login.cloud,
          role: login.role,
          provider: login.provider.key,
          arguments: isAmbiguous ? undefined : values,
        };
      }),
    });
  }
  return known;
}

/** A look at the text: an argument or a local with such a name, or such a variable's default. */
function namespacesIn({ modules }: Configuration): string[] {
  const pattern = /namespace(?:"?\s*[=:]|"\s*\{[^{}]{0,500}?default\s*=)\s*"([a-z0-9-]{1,63})"/g;
  const texts = modules.flatMap(({ files }) => files.map(({ text }) => text));
  return texts.flatMap((text) => [...text.matchAll(pattern)].flatMap(([, name]) => name ?? []));
}

/** A root provider's arguments, where a child module's block depends on them and they are computed. */
function questionFor(
  { provider, cloud }: Handover['logins'][number],
  block: KubernetesBlock,
  { root }: Configuration,
) {
  const body = provider.module === root && block.module !== root ? provider.block?.body : undefined;
  const copy =
    body && !constantIdentity(body, cloud.identityArguments) && copyIdentity(body, cloud.identityArguments);
  return copy ? { text: object([...copy.plain, ...copy.secret]), withheld: copy.withheld } : undefined;
}
