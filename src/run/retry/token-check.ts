import { SECOND } from '../../base/duration.ts';
import { FixedTokenError } from '../../base/errors.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { adviceValuesIn } from '../../diagnosis/advice-values.ts';
import { classify } from '../../diagnosis/causes.ts';
import { endedLoginBehind } from '../../diagnosis/evidence/checks/login.ts';
import { type ExamineContext, principalOf, wrongAudienceOf } from '../../diagnosis/evidence/collect.ts';
import { type ClusterLogin, logIn } from '../../diagnosis/evidence/credential.ts';
import type { Inspection } from '../../diagnosis/evidence/provider.ts';
import { grantsThatMatter, type Refusal } from '../../diagnosis/history.ts';
import { type Action, permits } from '../../kubernetes/rights.ts';
import { probe, staysRefused } from '../../live/broker/probe.ts';
import { tokenExpressions, tokenOrigins } from '../../live/providers/auth-sources.ts';
import { describeBlock, type KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import type { Run } from '../context.ts';
import type { FailedAttempt } from '../failed-attempt.ts';
import { grantWait } from '../grant-wait.ts';

/** A token may hold its identity's groups, so a wait for rights gets a new one this often. */
const NEW_TOKEN_EVERY = 30 * SECOND;
const CANNOT_ASK = 'tfauth cannot ask the cluster whether the identity has the right now';

export function isForbidden(error: Diagnostic): boolean {
  return classify(error) === 'kubernetes-forbidden';
}

/**
 * Why another attempt would be refused as well. Undefined when it may work. A 401 is retried unless that is shown to
 * be futile, and a 403 only once the cluster says that it is over.
 */
export async function whyTokenWouldBeRefused(run: Run, failed: FailedAttempt): Promise<string | undefined> {
  const [context, inspections] = await Promise.all([failed.context(), failed.inspect()]);
  const suspected = failed.errors.map((error) => ({
    error,
    blocks: context ? failed.suspectsOf(error, context) : [],
  }));
  const isUnchecked = ({ error, blocks }: (typeof suspected)[number]) =>
    isForbidden(error) && !inspections.some(({ block }) => blocks.includes(block));
  if (suspected.some(isUnchecked)) return CANNOT_ASK;
  if (!context) return undefined;
  const reasons = inspections.map(async (inspection) => {
    const own = suspected.filter(({ blocks }) => blocks.includes(inspection.block));
    const denials = own.map(({ error }) => error).filter(isForbidden);
    const check = new BlockCheck(run, failed, inspection, context);
    const isSoleSuspect = own.some(({ blocks }) => blocks.length === 1);
    return (
      (denials.length < own.length ? await check.whyUnauthorized(isSoleSuspect) : undefined) ??
      (denials.length > 0 ? check.whyForbidden(denials) : undefined)
    );
  });
  return (await Promise.all(reasons)).find(Boolean);
}

/** Tries the credential that one block would show its cluster in the next attempt. */
class BlockCheck {
  readonly #label: string;

  constructor(
    private readonly run: Run,
    private readonly failed: FailedAttempt,
    private readonly inspection: Inspection,
    private readonly context: ExamineContext,
  ) {
    this.#label = describeBlock(inspection.block);
  }

  async whyUnauthorized(isSoleSuspect: boolean): Promise<string | undefined> {
    const { inspection, context } = this;
    const { login, isNext } = await this.#logIn();
    if (wrongAudienceOf(login.token)) return `the token of ${this.#label} is not one for AKS`;
    const isRefused = async () => {
      const { outcome } = await probe(login.access, login.token);
      return outcome === 'refused' || outcome === 'anonymous';
    };
    if (isNext && !(await isRefused())) return undefined;

    // A token that a program of the user's fetches may come from another login than the one that tfauth finds.
    const isItsLogin =
      isNext ||
      inspection.wasReported ||
      inspection.session?.candidates.some(({ role }) => role === 'traced');
    if (isItsLogin && (await endedLoginBehind(login, context))) return 'the cloud login has ended';
    if (inspection.exec && login.problem && isSoleSuspect) return `the exec plugin of ${this.#label} fails`;
    const refusal = await this.#refusal(401, login);
    if (!isNext) {
      const [removed] = grantsThatMatter(this.failed.removedGrants, refusal);
      return removed && `this run has destroyed ${removed.address}, and with it perhaps its own access`;
    }
    const timeout = login.credential === 'none' ? undefined : this.#grantWait(refusal);
    if (timeout && !(await this.#staysRefused(isRefused, timeout))) return undefined;
    if (login.credential === 'none') return `${this.#label} sends no credential`;
    return login.credential === 'fresh' || login.credential === 'exec'
      ? `the cluster refuses a fresh token for ${this.#label} too`
      : `${this.#label} would get the same refused ${login.credential} again`;
  }

  async whyForbidden(denials: readonly Diagnostic[]): Promise<string | undefined> {
    let { login } = await this.#logIn();
    let loggedInAt = performance.now();
    const user = denials.map((error) => adviceValuesIn(error)).find(({ user }) => user);
    const { cloud, who } = await this.#refusal(403, login);
    const timeout = this.#grantWait({ status: 403, cloud: cloud ?? user?.cloud, who: who ?? user?.user });
    if (timeout === undefined) return 'the identity lacks a right, and this run has granted it none';

    const actions = [
      ...new Map(denials.map(actionOf).map((action) => [JSON.stringify(action), action])).values(),
    ];
    let isAnswered = false;
    const isDenied = async () => {
      if (performance.now() - loggedInAt > NEW_TOKEN_EVERY) {
        ({ login } = await this.#logIn());
        loggedInAt = performance.now();
      }
      const { access, token } = login;
      const answers = await Promise.all(actions.map((action) => access && permits(access, token, action)));
      // Once the cluster has answered, a question that fails is no reason to end the wait.
      isAnswered ||= !answers.includes(undefined);
      return isAnswered && !answers.every(Boolean);
    };
    if (await this.#staysRefused(isDenied, timeout))
      return `the identity of ${this.#label} still lacks the right`;
    return isAnswered ? undefined : CANNOT_ASK;
  }

  /** `isNext` is false where the next attempt will have a token that tfauth cannot get beforehand. */
  async #logIn(): Promise<{ login: ClusterLogin; isNext: boolean }> {
    const { run, inspection, context } = this;
    const tokenVariables = run.settings.clusters.flatMap(({ tokenEnv }) => tokenEnv ?? []);
    const isRenewable =
      canChange(inspection.block, context.query.context.configuration, tokenVariables) &&
      !(await repeatsFixedToken(run, inspection));
    const mayMint = isRenewable || inspection.wasReported;
    const login = await logIn(
      mayMint ? inspection : { ...inspection, session: undefined },
      inspection.wasReported,
      context,
    );
    const isNew = login.credential === 'fresh' || login.credential === 'exec';
    return {
      login,
      isNext: isNew || (!isRenewable && login.credential !== undefined && login.access !== undefined),
    };
  }

  async #refusal(status: Refusal['status'], login: ClusterLogin): Promise<Refusal> {
    const { granted = [], removed = [] } = this.failed.result.progress?.history ?? {};
    const who = granted.length + removed.length > 0 ? await principalOf(login, this.context) : undefined;
    return { status, cloud: cloudOf(login.token)?.name, who };
  }

  #grantWait(refusal: Refusal): number | undefined {
    const { mayHaveGranted, progress } = this.failed.result;
    return mayHaveGranted ? grantWait(progress?.history.granted, refusal) : undefined;
  }

  #staysRefused(check: () => Promise<boolean>, timeout: number): Promise<boolean> {
    const { reporter, stopped } = this.run;
    return staysRefused(check, { timeout, stopped, reporter });
  }
}

/** An error that names no action is about rights that the identity would pass on, which takes an administrator. */
function actionOf(error: Diagnostic): Action {
  const { verb, resource: whole, namespace } = adviceValuesIn(error);
  const [, resource, group, subresource] = /^([^./]+)(?:\.([^/]+))?(?:\/(.+))?$/.exec(whole ?? '') ?? [];
  return verb && resource
    ? { verb, resource, group, subresource, namespace }
    : { verb: '*', group: '*', resource: '*' };
}

/** Whether a retry can get another token: from a data source, a file, or a variable that tfauth sets. */
export function canChange(
  block: KubernetesBlock,
  configuration: Configuration,
  tokenVariables: readonly string[],
): boolean {
  const origins = tokenOrigins(block, configuration);
  if (tokenExpressions(block).some(({ text }) => text.includes('file('))) return true;
  if (origins.length === 0) return tokenVariables.includes('KUBE_TOKEN');
  return origins.some(
    (origin) => origin.mode !== 'variable' || tokenVariables.includes(`TF_VAR_${origin.name}`),
  );
}

/** Whether the data source would only repeat a fixed token from the environment. */
async function repeatsFixedToken({ broker }: Run, { session }: Inspection): Promise<boolean> {
  const target = session?.candidates.find(({ role }) => role === 'traced')?.target;
  if (!target) return false;
  return broker.minter.obtain(target, true).then(
    () => false,
    (error) => error instanceof FixedTokenError,
  );
}
