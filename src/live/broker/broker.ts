import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, HOUR, SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Settings } from '../../base/settings/index.ts';
import { type PluginReply, type PluginRequest, SECRETS_VARIABLE, TOKEN_VARIABLE } from '../protocol.ts';
import { isRefused, probe } from './access.ts';
import { Minter, type TokenPool } from './minter.ts';
import { lifeLeft, type Served } from './original-token.ts';
import type { Credential } from './renewal.ts';
import { type Contact, createContact, type Phase } from './session.ts';

export type { Contact, KnownBlock, Phase } from './session.ts';

const GRANT_WAIT = 20 * SECOND;

/** Answers the plugins of one run. */
export class Keeper {
  readonly minter: Minter;
  phase: Phase | undefined;
  /** Where the entries of the settings file log in. Any program may call the plugin of their kubeconfig. */
  entrySite: { readonly env: Environment; readonly cwd: string } | undefined;
  readonly #contacts = new Map<string, Contact>();
  /** A credential lasts the whole run, so that a retry does not forget whose a token was. */
  readonly #credentials = new Map<string, Credential>();
  readonly #lastServed = new Map<Credential, { contact: Contact; served: Served }>();
  readonly #renewed = new Set<string>();
  readonly #warned = new Set<string>();

  constructor(
    private readonly options: { settings: Settings; reporter: Reporter; pool?: TokenPool | undefined },
  ) {
    this.minter = new Minter(options.settings.tokenLifetime, options.reporter, options.pool);
  }

  /** Those of the current phase. */
  get contacts(): Contact[] {
    return [...this.#contacts.values()];
  }

  /** How many new tokens took the place of one that was dead or dying. */
  get renewals(): number {
    return this.#renewed.size;
  }

  /** Who the providers' tokens stood for, where the cloud says. */
  async principals(): Promise<string[]> {
    const labels = [...this.#lastServed.values()].map(
      async ({ served, contact: { credential, candidates } }) => {
        const target = credential.login?.target ?? candidates.find((candidate) => candidate.target)?.target;
        if (!target) return [];
        const standing = await this.minter.identify(served.token, target).catch(() => undefined);
        return standing?.principal?.label ?? [];
      },
    );
    return [...new Set((await Promise.all(labels)).flat())];
  }

  begin(phase: Phase): void {
    this.phase = phase;
    this.#contacts.clear();
  }

  async answer(request: PluginRequest): Promise<PluginReply> {
    const contact = this.contactFor(request);
    if (!contact) return unmanaged(request.env[TOKEN_VARIABLE]);
    const { credential, block } = contact;
    const isFragile = request.fragile || block?.dialect?.losesResources === true;

    const { served, problem } = await credential.supply();
    if (!served) return this.#strand(contact, problem, isFragile);
    if (problem && this.options.settings.strict && !credential.isProtected)
      return halt(contact, 'dead', problem);
    if (problem) this.#warn(contact, problem, served);

    const isRoutine = problem === undefined && contact.served !== credential.original;
    const isUntried = !contact.served || (!isRoutine && served.token !== contact.served.token);
    if (isFragile && isUntried && (await this.#staysRefused(contact, served.token)))
      return halt(contact, 'refused', 'the cluster refuses it');
    return this.#serve(contact, served);
  }

  /** Undefined when the request has no token that tfauth knows, and asks for none. */
  contactFor(request: PluginRequest): Contact | undefined {
    const { spec, env } = request;
    const key = JSON.stringify([spec, env[TOKEN_VARIABLE], env[SECRETS_VARIABLE]]);
    const { minter, phase, entrySite } = this;
    const credential = this.#credentials.get(key);
    const contact =
      this.#contacts.get(key) ??
      createContact(request, { ...this.options, minter, phase, entrySite, credential });
    if (!contact) return undefined;
    this.#contacts.set(key, contact);
    this.#credentials.set(key, contact.credential);
    return contact;
  }

  #serve(contact: Contact, served: Served): PluginReply {
    const { timing } = contact.credential;
    const replaced = this.#lastToken(contact);
    const isDying = (replaced?.diesAt ?? 0) - Date.now() < timing.margin + SECOND;
    if (replaced && replaced.token !== served.token && isDying) {
      this.#renewed.add(served.token);
      this.options.reporter.debug(`renewed the token of ${contact.label}`);
    }
    this.#lastServed.set(contact.credential, { contact, served });
    contact.served = served;
    contact.stranded = undefined;
    return { token: served.token, renewAt: timing.renewAt(served.diesAt, Date.now()) };
  }

  #lastToken({ credential }: Contact): Served | undefined {
    return this.#lastServed.get(credential)?.served ?? credential.original;
  }

  /** Most providers get the dead token and fail as they would have. One that would lose resources is ended. */
  async #strand(contact: Contact, problem: string, isFragile: boolean): Promise<PluginReply> {
    const last = this.#lastToken(contact);
    if (!last || this.options.settings.strict) return halt(contact, 'dead', problem);
    // The cluster has the last word on whether a token is dead.
    if (isFragile && (await probe(contact.access, last.token)).outcome !== 'accepted')
      return halt(contact, 'dead', problem);
    contact.stranded = problem;
    this.#warn(contact, problem, undefined);
    return { token: last.token, renewAt: Date.now() + contact.credential.timing.pause };
  }

  /** Access that this run has granted takes a moment to reach the cluster. */
  async #staysRefused({ access }: Contact, token: string): Promise<boolean> {
    const deadline = performance.now() + GRANT_WAIT;
    while (await isRefused(access, token)) {
      if (!this.phase?.hasGrantedAccess() || performance.now() > deadline) return true;
      await sleep(2 * SECOND);
    }
    return false;
  }

  /** Once while there is a spare token and once after. One block speaks for all that share its token or problem. */
  #warn({ label, credential, candidates }: Contact, problem: string, spare: Served | undefined): void {
    // While Terraform withholds the plugin's arguments there is nothing to tell.
    if (candidates.length === 0) return;
    const keys = [credential.original?.token ?? label, problem].map((key) => `${Boolean(spare)} ${key}`);
    const isRepeat = keys.some((key) => this.#warned.has(key));
    for (const key of keys) this.#warned.add(key);
    if (!isRepeat) this.options.reporter.warn(warning(label, problem.replace(/\.$/, ''), spare));
  }
}

/** A token that is no cloud's goes back as it came. */
function unmanaged(token: string | undefined): PluginReply {
  if (token) return { token, renewAt: Date.now() + HOUR };
  return { error: 'the provider has no credentials, or its cluster is not known yet', halt: false };
}

function halt(contact: Contact, why: 'dead' | 'refused', problem: string): PluginReply {
  contact.halted = why;
  contact.stranded = problem;
  return { error: problem, halt: true };
}

function warning(label: string, problem: string, spare: Served | undefined): string {
  if (!spare) return `cannot renew the dead token of ${label}: ${problem}.`;
  const left = spare.diesAt === undefined ? 'now' : formatDuration(lifeLeft(spare));
  return `cannot renew the token of ${label}: ${problem}. The current one is good for ${left}.`;
}
