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
  /** Undefined when some of its arguments are unknown: to guess them would be to log in as somebody else. */
  readonly target: Target | undefined;
}

/** What the tfauth that wrote an override knows of one of its logins, and could not write there. */
export interface KnownIdentity {
  readonly cloud: Cloud;
  readonly role: IdentityRole;
  readonly provider: string;
  /** The arguments that the override lacks. */
  readonly arguments: Identity['arguments'] | undefined;
  /** Those of a token source in another module. */
  readonly source?: Identity['arguments'] | undefined;
}

export interface ParsedRequest {
  readonly request: PluginRequest;
  readonly spec: Spec;
  readonly secrets: SpecSecrets | undefined;
  /** In the order of the spec's logins, then any others. Undefined when this tfauth did not write the override. */
  readonly known: readonly KnownIdentity[] | undefined;
  /** The environment variables that the block's token may come from. */
  readonly variables: readonly string[];
}

/** In the order in which they are tried. */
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

  const written = spec.logins.flatMap((login, at): Candidate[] => {
    if (login.cloud !== cloud.name || login.clusters?.length === 0) return [];
    const hidden = login.secrets ? secrets?.logins?.[at] : {};
    const kept = login.partial ? known?.[at]?.arguments : {};
    const source = tokenSourceArguments(login.clusters?.[0]?.source, known?.[at]);
    const values = hidden && kept && source && { ...login.arguments, ...hidden, ...kept, ...source };
    const target = values && targetOf(values, login.clusters?.[0]);
    return [{ role: login.role, label: `provider "${known?.[at]?.provider ?? login.provider}"`, target }];
  });
  const unwritten = (known ?? [])
    .slice(spec.logins.length)
    .filter((login) => login.cloud === cloud)
    .map(({ role, provider, arguments: values }): Candidate => {
      return { role, label: `provider "${provider}"`, target: values && targetOf(values) };
    });
  const logins = [...written, ...unwritten];
  return [
    ...logins.filter(({ role }) => role === 'traced'),
    ...(pin?.choosesPrincipal
      ? [{ role: 'pinned', label: '.tfauth.yaml', target: targetOf(pin.arguments) } as const]
      : []),
    ...logins.filter(({ role }) => role !== 'traced'),
    {
      role: 'environment',
      label: 'the environment',
      target: targetOf(pin?.choosesPrincipal ? {} : (pin?.arguments ?? {})),
    },
  ];
}

/** The override has no arguments for a source in another module. Without them the login would be the caller's. */
function tokenSourceArguments(written: Identity['arguments'] | undefined, known: KnownIdentity | undefined) {
  if (!written) return {};
  const values = Object.keys(written).length > 0 ? written : known?.source;
  return values && { token_source: values };
}

export type ChosenIdentity = Candidate & { readonly target: Target };

export type Choice =
  /** `assumed` when nothing ties the identity to the original's, so that the user must be told. */
  | { readonly identity: ChosenIdentity; readonly assumed: boolean }
  /** Final for this run. */
  | { readonly refusal: string };

export interface ChoiceOptions {
  /** Undefined when Terraform has not read the token yet, or the cluster uses Entra ID. */
  readonly original: OriginalToken | undefined;
  readonly candidates: readonly Candidate[];
  readonly strict: boolean;
  /** Whether the configuration is known, so that a missing default provider means that there is none. */
  readonly knowsConfiguration: boolean;
}

const PIN_ADVICE = 'Pin the identity for this host in .tfauth.yaml';

/** Who to mint as. Rejects when that cannot be told yet. */
export async function chooseIdentity(options: ChoiceOptions): Promise<Choice> {
  const { original, candidates } = options;
  const withRole = (role: Candidate['role']) => candidates.find((candidate) => candidate.role === role);
  const [traced, pinned] = [withRole('traced'), withRole('pinned')];
  if (original?.state === 'valid') {
    if (!traced?.target) return samePrincipal(candidates, original);
    return original.isStored ? take(traced, false) : samePrincipal([traced], original);
  }
  if (traced?.target) return take(traced, false);

  // Two tokens with one signer can be compared even when one is dead.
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

/** The first candidate that proves to be the original's principal, or else the verdict on the likeliest. */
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
