import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, HOUR, SECOND } from '../base/duration.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Settings } from '../base/settings.ts';
import type { Cloud } from '../clouds/cloud.ts';
import type { ClusterAccess } from '../clouds/cluster-api.ts';
import { CLOUDS, cloudOf } from '../clouds/registry.ts';
import { accessOf, probe } from './access.ts';
import { describeBlock, type KubernetesBlock } from './blocks.ts';
import { type Candidate, candidatesFor, type KnownLogin } from './candidates.ts';
import { Credential, type Served } from './credential.ts';
import { Minter, type TokenPool } from './minter.ts';
import { type PluginReply, type PluginRequest, TOKEN_VARIABLE } from './protocol.ts';
import { readSpec } from './spec.ts';

export interface KnownBlock {
  readonly block: KubernetesBlock;
  readonly logins: readonly KnownLogin[];
  /** `TF_VAR_` names of the root variables that its token is built from. */
  readonly variables: readonly string[];
}

/** One Terraform process, as the keeper needs to know it. */
export interface Phase {
  readonly startedAt: number;
  /** By the ID in the override. */
  readonly blocks: ReadonlyMap<string, KnownBlock>;
  readonly usesStoredTokens: boolean;
  /** Whether this run has just given somebody access, which takes a moment to reach the cluster. */
  hasGrantedAccess(): boolean;
}

/** A provider's connection as its plugin reported it, and what became of it. */
export interface Contact {
  readonly block: KubernetesBlock | undefined;
  readonly label: string;
  readonly cloud: Cloud;
  readonly access: ClusterAccess | undefined;
  readonly candidates: readonly Candidate[];
  readonly credential: Credential;
  served?: Served | undefined;
  /** Why the provider was left without a live token. */
  stranded?: string | undefined;
  /** Set when the provider was ended to keep its releases in state. */
  halted?: 'dead' | 'refused' | undefined;
}

const GRANT_WAIT = 20 * SECOND;

/** Answers the plugins of one run. */
export class Keeper {
  readonly minter: Minter;
  phase: Phase | undefined;
  #contacts = new Map<string, Contact>();
  readonly #renewed = new Set<string>();

  constructor(
    private readonly options: { settings: Settings; reporter: Reporter; pool?: TokenPool | undefined },
  ) {
    this.minter = new Minter(options.settings.tokenLifetime, options.reporter, options.pool);
  }

  get contacts(): Contact[] {
    return [...this.#contacts.values()];
  }

  /** How many new tokens took the place of one that was dead or dying. */
  get renewals(): number {
    return this.#renewed.size;
  }

  /** Who the providers' tokens stood for, where the cloud says. */
  async principals(): Promise<string[]> {
    const labels = this.contacts.map(async ({ served, credential, candidates }) => {
      const target = credential.login?.target ?? candidates.find((candidate) => candidate.target)?.target;
      const standing =
        served && target && (await this.minter.identify(served.token, target).catch(() => undefined));
      return standing?.principal?.label ?? [];
    });
    return [...new Set((await Promise.all(labels)).flat())];
  }

  begin(phase: Phase): void {
    this.phase = phase;
    for (const contact of this.contacts) Object.assign(contact, { stranded: undefined, halted: undefined });
  }

  async answer(request: PluginRequest): Promise<PluginReply> {
    const original = request.env[TOKEN_VARIABLE] || undefined;
    const contact = this.contactFor(request);
    if (!contact) {
      if (original) return { token: original, renewAt: Date.now() + HOUR };
      return { error: 'the provider has no credentials, or its cluster is not known yet', halt: false };
    }
    const { credential, label } = contact;
    const { served, problem } = await credential.supply();
    const isFragile = request.fragile || contact.block?.dialect?.losesResources === true;
    if (!served) return this.#strand(contact, problem, isFragile);
    if (problem && this.options.settings.strict && !credential.login)
      return this.#strand(contact, problem, true);
    if (problem) this.#warnOnce(contact, `cannot renew the token of ${label}: ${problem}`, served);

    const isNew = served.token !== contact.served?.token;
    if (
      isFragile &&
      isNew &&
      (!contact.served || problem) &&
      (await this.#staysRefused(contact, served.token))
    ) {
      contact.halted = 'refused';
      contact.stranded = 'the cluster refuses it';
      return { error: contact.stranded, halt: true };
    }
    if (isNew) this.#count(contact, served);
    contact.served = served;
    contact.stranded = undefined;
    return { token: served.token, renewAt: credential.timing.renewAt(served.diesAt, Date.now()) };
  }

  /** Undefined when the request has no token that tfauth knows, and asks for none. */
  contactFor(request: PluginRequest): Contact | undefined {
    const original = request.env[TOKEN_VARIABLE] || undefined;
    const { spec, secrets } = readSpec(request);
    const cloud = original ? cloudOf(original) : spec?.cloud && CLOUDS[spec.cloud];
    if (!cloud) return undefined;
    const key = JSON.stringify([request.spec, original, secrets]);
    const existing = this.#contacts.get(key);
    if (existing) return existing;

    const { settings, reporter } = this.options;
    const known = spec && this.phase?.blocks.get(spec.block);
    const label = known
      ? describeBlock(known.block)
      : spec
        ? `provider "${spec.block.replace(/@.*/, '')}"`
        : 'a provider';
    const access = spec && accessOf(spec, secrets, request.env);
    const candidates = spec
      ? candidatesFor(
          cloud,
          { request, spec, secrets, known: known?.logins, variables: known?.variables ?? [] },
          settings.clusters,
        )
      : [];
    const credential = new Credential({
      label,
      cloud,
      original,
      candidates,
      isStored: this.phase?.usesStoredTokens ?? false,
      startedAt: this.phase?.startedAt ?? Date.now(),
      strict: settings.strict,
      knowsConfiguration: known !== undefined,
      minter: this.minter,
      reporter,
      isRefused: async (token) => (await probe(access, token)).outcome === 'refused',
      userOf: (token) =>
        probe(access, token).then((result) => (result.outcome === 'accepted' ? result.username : undefined)),
    });
    const contact = { block: known?.block, label, cloud, access, candidates, credential };
    this.#contacts.set(key, contact);
    return contact;
  }

  /** Most providers get the dead token and fail as they would have. One that would lose resources is ended. */
  async #strand(contact: Contact, problem: string, mustStop: boolean): Promise<PluginReply> {
    const last = contact.served ?? contact.credential.original;
    const reply = last && { token: last.token, renewAt: Date.now() + contact.credential.timing.pause };
    const { strict } = this.options.settings;
    // The cluster has the last word on whether a token is dead.
    if (reply && mustStop && !strict && (await probe(contact.access, reply.token)).outcome === 'accepted')
      return reply;
    contact.stranded = problem;
    if (reply && !mustStop && !strict) {
      this.#warnOnce(contact, `cannot renew the dead token of ${contact.label}: ${problem}`);
      return reply;
    }
    contact.halted = 'dead';
    return { error: problem, halt: true };
  }

  async #staysRefused({ access }: Contact, token: string): Promise<boolean> {
    for (
      const deadline = Date.now() + GRANT_WAIT;
      (await probe(access, token)).outcome === 'refused';
      await sleep(2 * SECOND)
    ) {
      if (!this.phase?.hasGrantedAccess() || Date.now() > deadline) return true;
    }
    return false;
  }

  readonly #warned = new Set<string>();

  /** Blocks that share a token share its trouble, so one of them speaks for all. */
  #warnOnce({ credential, candidates }: Contact, message: string, spare?: Served): void {
    const key = `${credential.original?.token} ${spare === undefined}`;
    // While Terraform withholds the plugin's arguments there is nothing to tell.
    if (this.#warned.has(key) || candidates.length === 0) return;
    this.#warned.add(key);
    const left = spare?.diesAt === undefined ? '' : ` for ${formatDuration(spare.diesAt - Date.now())}`;
    this.options.reporter.warn(
      spare ? `${message.replace(/\.$/, '')}. The current one is good${left || ' for now'}.` : message,
    );
  }

  #count(contact: Contact, served: Served): void {
    const replaced = contact.served ?? contact.credential.original;
    const isDying = (replaced?.diesAt ?? 0) - Date.now() < contact.credential.timing.margin + SECOND;
    if (!replaced || replaced.token === served.token || !isDying) return;
    this.#renewed.add(served.token);
    this.options.reporter.debug(`renewed the token of ${contact.label}`);
  }
}
