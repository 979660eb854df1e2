import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import type { Cloud, Identity } from '../../clouds/cloud.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import { type IdentityRole, type PluginRequest, SECRETS_VARIABLE, TOKEN_VARIABLE } from '../protocol.ts';
import type { Target } from './minter.ts';
import type { Comparison, OriginalToken } from './original-token.ts';
import type { Spec, SpecSecrets } from './request.ts';

/** An identity that tfauth might mint as. */
export interface Candidate {
  readonly role: IdentityRole | 'pinned' | 'environment';
  /** `provider "aws.prod"`, `the environment`. */
  readonly label: string;
  /** Undefined when some of the identity's arguments are unknown, because a guess could log in as somebody else. */
  readonly target: Target | undefined;
}

/** What the run knows of one of a block's identities, but could not write into the override. */
export interface KnownIdentity {
  readonly cloud: Cloud;
  readonly role: IdentityRole;
  readonly provider: string;
  /** The arguments that the override lacks. */
  readonly arguments: Identity['arguments'] | undefined;
  /** The arguments of a token source in another module. */
  readonly source?: Identity['arguments'] | undefined;
}

export interface ParsedRequest {
  readonly request: PluginRequest;
  readonly spec: Pick<Spec, 'host' | 'name' | 'logins' | 'outside'>;
  readonly secrets: SpecSecrets | undefined;
  /** The spec's identities in its order, then any others. Undefined when this run did not write the override. */
  readonly known: readonly KnownIdentity[] | undefined;
  /** The environment variables that the block's token may come from. */
  readonly variables: readonly string[];
}

/** Lists the identities that could mint the block's token, in the order in which they are tried. */
export function candidatesFor(
  cloud: Cloud,
  parsedRequest: ParsedRequest,
  entries: readonly ClusterEntry[],
): Candidate[] {
  const { request, spec, secrets, known, variables } = parsedRequest;
  const ofCloud = entries.filter((each) => each.cloud === cloud.name);
  const entry =
    ofCloud.find(({ host }) => isSameHost(host, spec.host)) ??
    ofCloud.find(({ host, tokenEnv = '' }) => !host && variables.length === 1 && variables[0] === tokenEnv);
  const pin = entry && cloud.pin(entry);
  // For a token from outside, any entry is the user's word that tfauth may mint for this host.
  const isPinned = pin && (pin.choosesPrincipal || spec.outside);
  const env = { ...request.env, [TOKEN_VARIABLE]: undefined, [SECRETS_VARIABLE]: undefined };
  const targetOf = (values: Identity['arguments'], traced?: Target['cluster']): Target => ({
    cloud,
    identity: { arguments: values, env, cwd: request.cwd },
    replacing: request.env[TOKEN_VARIABLE],
    cluster: {
      host: spec.host,
      name: traced?.name ?? pin?.cluster.name ?? spec.name,
      location: traced?.location ?? (traced?.name ? undefined : pin?.cluster.location),
    },
  });

  const written = spec.logins.flatMap((each, at): Candidate[] => {
    if (each.cloud !== cloud.name || each.clusters?.length === 0) return [];
    const hidden = each.secrets ? secrets?.logins?.[at] : {};
    const kept = each.partial ? known?.[at]?.arguments : {};
    const source = tokenSourceArguments(each.clusters?.[0]?.source, known?.[at]);
    const values = hidden && kept && source && { ...each.arguments, ...hidden, ...kept, ...source };
    const target = values && targetOf(values, each.clusters?.[0]);
    return [{ role: each.role, label: `provider "${known?.[at]?.provider ?? each.provider}"`, target }];
  });
  const unwritten = (known ?? [])
    .slice(spec.logins.length)
    .filter((each) => each.cloud === cloud)
    .map(({ role, provider, arguments: values }): Candidate => {
      return { role, label: `provider "${provider}"`, target: values && targetOf(values) };
    });
  const providers = [...written, ...unwritten];
  return [
    ...providers.filter(({ role }) => role === 'traced'),
    ...(isPinned
      ? [{ role: 'pinned', label: '.tfauth.yaml', target: targetOf(pin.arguments) } as const]
      : []),
    ...providers.filter(({ role }) => role !== 'traced'),
    {
      role: 'environment',
      label: 'the environment',
      target: targetOf(pin?.choosesPrincipal ? {} : (pin?.arguments ?? {})),
    },
  ];
}

/** The override lacks the arguments of a source in another module. Without them tfauth would mint as its caller. */
function tokenSourceArguments(written: Identity['arguments'] | undefined, known: KnownIdentity | undefined) {
  if (!written) return {};
  const values = Object.keys(written).length > 0 ? written : known?.source;
  return values && { token_source: values };
}

export type ChosenIdentity = Candidate & { readonly target: Target };

export type Choice =
  /** `assumed` means that nothing ties the identity to the original's principal, so the user must be told. */
  | { readonly identity: ChosenIdentity; readonly assumed: boolean }
  /** A refusal is final for this run. */
  | { readonly refusal: string };

export interface ChoiceOptions {
  /** Undefined when Terraform has not read the token yet, or the cluster uses Entra ID. */
  readonly original: OriginalToken | undefined;
  readonly candidates: readonly Candidate[];
  readonly strict: boolean;
  /** The original does not come from the configuration: it is in the user's kubeconfig, or a script fetched it. */
  readonly isFromOutside?: boolean | undefined;
  /** Whether the configuration is known, so that a missing default provider means that there is none. */
  readonly knowsConfiguration: boolean;
}

const PIN_ADVICE = 'Pin the identity for this host in .tfauth.yaml';

/** Chooses who to mint as. Rejects when that cannot be told yet. */
export async function chooseIdentity(options: ChoiceOptions): Promise<Choice> {
  const { original, candidates } = options;
  const withRole = (role: Candidate['role']) => candidates.find((candidate) => candidate.role === role);
  const [traced, pinned] = [withRole('traced'), withRole('pinned')];
  if (original && options.isFromOutside) return samePrincipal(candidates, original);
  if (original?.state === 'valid') {
    if (!traced?.target) return samePrincipal(candidates, original);
    return original.isStored ? take(traced, false) : samePrincipal([traced], original);
  }
  if (traced?.target) return take(traced, false);

  // Two tokens with one signer can be compared even after one has expired.
  if (original?.state === 'expired-in-run') return samePrincipal(candidates, original);

  if (pinned) return take(pinned, true);
  if (options.strict) return { refusal: `--strict forbids guessing whose it was. ${PIN_ADVICE}` };
  const fallback =
    traced ?? withRole('default') ?? (options.knowsConfiguration ? withRole('environment') : undefined);
  return fallback ? take(fallback, true) : { refusal: `tfauth cannot tell whose it was. ${PIN_ADVICE}` };
}

function take(candidate: Candidate, assumed: boolean): Choice {
  const { target } = candidate;
  if (target) return { identity: { ...candidate, target }, assumed };
  return { refusal: `tfauth cannot evaluate the arguments of ${candidate.label}. ${PIN_ADVICE}` };
}

/** Returns the first candidate that proves to be the original's principal, or else the result for the first. */
async function samePrincipal(candidates: readonly Candidate[], original: OriginalToken): Promise<Choice> {
  const choices: (Choice | { readonly error: unknown })[] = [];
  for (const candidate of candidates) {
    const result =
      candidate.target && (await original.compare(candidate.target).catch((error) => ({ error })));
    if (result && 'error' in result) choices.push(result);
    else if (result?.outcome === 'same') return take(candidate, false);
    else choices.push(result ? unproven(candidate, result) : take(candidate, false));
  }
  const [choice = { refusal: 'tfauth has no identity to mint as' }] = choices;
  if ('error' in choice) throw choice.error;
  return choice;
}

function unproven(candidate: Candidate, result: Comparison): Choice {
  if (result.outcome === 'different') {
    const [theirs, ours] = [result.theirs.label, result.ours.label];
    return { refusal: `it is for ${theirs}, but ${candidate.label} logs in as ${ours}` };
  }
  if (candidate.role === 'pinned') return take(candidate, true);
  return { refusal: `it expired before tfauth could learn whose it was. ${PIN_ADVICE}` };
}
