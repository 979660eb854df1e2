import type { Reporter } from '../../base/reporter.ts';
import type { Settings } from '../../base/settings/index.ts';
import type { Cloud, CloudName } from '../../clouds/cloud.ts';
import { CLOUDS, cloudOf } from '../../clouds/registry.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { isEntryBlock, type PluginRequest, TOKEN_VARIABLE } from '../protocol.ts';
import { describeBlock, type KubernetesBlock } from '../providers/blocks.ts';
import { type Candidate, candidatesFor, type KnownIdentity } from './identity.ts';
import type { Minter } from './minter.ts';
import { OriginalToken, type ServedToken } from './original-token.ts';
import { Renewal, type RenewalOptions } from './renewal.ts';
import { accessOf, readSpec, type Spec } from './request.ts';

/** What the broker knows of a provider block beyond what its plugin reports. */
export interface KnownBlock {
  /** Undefined for a copy of a kubeconfig, which several providers may read. */
  readonly block: KubernetesBlock | undefined;
  readonly identities: readonly KnownIdentity[];
  /** `TF_VAR_` names of the root variables that its token is built from. */
  readonly variables: readonly string[];
  /** The tokens that are written out in the configuration, by their placeholders. */
  readonly withheld?: ReadonlyMap<string, string> | undefined;
  /** The namespaces that the configuration names in plain text. */
  readonly namespaces: () => readonly string[];
}

/** What the broker needs to know of one Terraform process. */
export interface AttemptInfo {
  readonly startedAt: number;
  /** The live blocks, by their IDs in the override. */
  readonly blocks: ReadonlyMap<string, KnownBlock>;
  readonly usesStoredTokens: boolean;
  /** Absent for a command that changes nothing, and so gives nobody access. */
  readonly grants?: {
    /** How long this principal may be refused before the access that the run gave takes effect, if it gave any. */
    waitFor(cloud: CloudName, who: string | undefined): number | undefined;
    readonly stopped?: AbortSignal;
  };
}

/** One provider's state at the broker: the connection that its plugin reported, and the tokens that it got. */
export interface ProviderSession {
  readonly block: KubernetesBlock | undefined;
  readonly label: string;
  readonly cloud: Cloud;
  readonly access: ClusterAccess | undefined;
  readonly candidates: readonly Candidate[];
  readonly renewal: Renewal;
  /** Whether `--strict` applies while its token is valid. */
  readonly isStrict: boolean;
  served?: ServedToken | undefined;
  /** Why the provider was left without a valid token. */
  renewalError?: string | undefined;
  /** Set when the provider was killed to keep its releases in state. */
  killed?: 'expired' | 'refused' | undefined;
}

/** How a kubectl or helm that Terraform started, by way of a provisioner or a data source, logs in. */
export interface ToolCall extends Pick<PluginRequest, 'env' | 'cwd'> {
  readonly program: 'kubectl' | 'helm';
  /** Such as `apply`. */
  readonly command: string;
  /** The words other than flags, of this call and of the last few with the same login. */
  readonly operands: readonly (readonly string[])[];
  readonly calledAt: number;
  readonly access: ClusterAccess;
  /** The fixed token that it was given, whether or not that is a cloud's. */
  readonly token?: string | undefined;
  /** The plugin of its kubeconfig's user, where it has no token. */
  readonly exec?: ExecPlugin | undefined;
  /** Set once the program has asked for a cloud's token. */
  session?: ProviderSession | undefined;
}

export interface ExecPlugin {
  readonly api_version: string | undefined;
  readonly command: string;
  readonly args: readonly string[] | null | undefined;
  readonly env: Readonly<Record<string, string>>;
}

interface Context {
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly minter: Minter;
  /** Undefined in a standalone plugin. */
  readonly attempt: AttemptInfo | undefined;
  readonly entryProcess?: Pick<PluginRequest, 'env' | 'cwd'> | undefined;
  /** The renewal that an earlier attempt made for the same request. */
  readonly renewal?: Renewal | undefined;
}

export function createSession(asked: PluginRequest, context: Context): ProviderSession | undefined {
  const { settings, attempt, entryProcess } = context;
  const { spec, secrets } = readSpec(asked);
  const known = spec && attempt?.blocks.get(spec.block);
  const given = asked.env[TOKEN_VARIABLE] || undefined;
  const token = given && (known?.withheld?.get(given) ?? given);
  const request =
    spec && isEntryBlock(spec.block)
      ? { ...asked, ...entryProcess }
      : { ...asked, env: { ...asked.env, [TOKEN_VARIABLE]: token } };
  const cloud = token ? cloudOf(token) : spec?.cloud && CLOUDS[spec.cloud];
  if (!cloud) return undefined;

  const parsedRequest = spec && {
    request,
    spec,
    secrets,
    known: known?.identities,
    variables: known?.variables ?? [],
  };
  const isFromOutside = spec?.outside === true;
  const caller = {
    label: labelOf(known, spec),
    cloud,
    token,
    access: spec && accessOf(spec, secrets, request),
    candidates: parsedRequest ? candidatesFor(cloud, parsedRequest, settings.clusters) : [],
    namespaces: known?.namespaces ?? (() => []),
    isFromOutside,
    strict: settings.strict && !isFromOutside && !spec?.lenient,
    knowsConfiguration: known !== undefined,
  };
  return { ...sessionOf(caller, context), block: known?.block };
}

/** Who asks for a token, and who could mint it. */
export interface Caller extends Omit<RenewalOptions, 'original' | 'minter' | 'reporter'> {
  readonly token: string | undefined;
}

export function sessionOf(
  caller: Caller,
  { reporter, minter, attempt, renewal: earlier }: Context,
): ProviderSession {
  const { label, cloud, token, access, candidates, strict: isStrict } = caller;
  const original = token ? new OriginalToken(token, { cloud, access, minter, attempt }) : undefined;
  const renewal = earlier ?? new Renewal({ ...caller, original, minter, reporter });
  return { block: undefined, label, cloud, access, candidates, renewal, isStrict };
}

function labelOf(known: KnownBlock | undefined, spec: Spec | undefined): string {
  if (known?.block) return describeBlock(known.block);
  return spec ? `provider "${spec.block.replace(/@.*/, '')}"` : 'a provider';
}
