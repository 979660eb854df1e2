import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { LoginEndedError } from '../../clouds/login.ts';
import { cloudOf } from '../../clouds/registry.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import type { Target } from '../../live/broker/minter.ts';
import { missingProgramOf } from '../../live/stand-ins/path.ts';
import type { Exec } from './connection-args.ts';
import type { EvidenceContext } from './context.ts';
import { optionOf, runExecPlugin } from './exec-plugin.ts';
import type { Inspection } from './provider.ts';
import type { EndedLogin, Evidence } from './types.ts';

/** The best credential that a block could show its cluster now. */
export interface ClusterLogin {
  /** The kind of credential, if it is known. */
  readonly credential: Evidence['credential'];
  readonly access: ClusterAccess | undefined;
  readonly token?: string | undefined;
  /** The identity with which to ask the token's cloud. */
  readonly target?: Target | undefined;
  readonly problem?: string | undefined;
  /** Set when a login in place of a missing plugin was found to have ended. */
  readonly ended?: EndedLogin | undefined;
}

/** The connection of a block, or of a call of kubectl or helm, which has an environment and a folder of its own. */
export type Subject = Omit<Inspection, 'block'> & { readonly env?: Environment; readonly cwd?: string };

/** With `isLive`, tfauth would mint for the block, so an identity that it only assumes counts too. */
export async function logIn(
  inspection: Subject,
  isLive: boolean,
  context: EvidenceContext,
): Promise<ClusterLogin> {
  const { access, token, exec, session, gap, wasReported } = inspection;
  const { broker, stopped } = context;
  if (exec) {
    const { env = context.query.context.env, cwd = context.query.context.folder } = inspection;
    return access
      ? logInWithPlugin(exec, access, { env, folder: cwd }, context)
      : { credential: undefined, access };
  }
  const credential = access?.route.clientCertificate
    ? 'certificate'
    : token
      ? 'token'
      : gap
        ? undefined
        : 'none';
  const given = { credential, access, token } as const;
  if (!session || !access) return given;
  const likely = session.candidates.find(({ target }) => target)?.target;
  const failed = (problem: string | undefined): ClusterLogin => ({
    ...given,
    credential: token ? credential : undefined,
    target: likely,
    problem,
  });
  try {
    const { problem } = wasReported
      ? { problem: session.renewalError }
      : await withTimeout(CLOUD_TIMEOUT, stopped, () => session.renewal.getToken());
    const { identity, isAssumed } = session.renewal;
    if (!identity) return failed(isLive ? problem : undefined);
    if (isAssumed && !isLive) return failed(undefined);
    const fresh = await withTimeout(CLOUD_TIMEOUT, stopped, () =>
      broker.minter.obtain(identity.target, true),
    );
    return { credential: 'fresh', access, token: fresh.token, target: identity.target };
  } catch (error) {
    return failed(isLive ? messageOf(error) : undefined);
  }
}

async function logInWithPlugin(
  exec: Exec,
  access: ClusterAccess,
  { env, folder }: { env: Environment; folder: string },
  { broker, stopped }: EvidenceContext,
): Promise<ClusterLogin> {
  try {
    const missing = missingProgramOf([exec.command, ...(exec.args ?? [])], env);
    if (missing) {
      const { mintInPlaceOf } = await import('../../live/broker/stand-in.ts');
      const process = { env: { ...env, ...exec.env }, cwd: folder };
      const { token, target } = await withTimeout(2 * CLOUD_TIMEOUT, stopped, () =>
        mintInPlaceOf(missing, exec.args ?? [], process, broker.minter),
      );
      const cluster = { ...target.cluster, host: access.host };
      return { credential: 'exec', access, token, target: { ...target, cluster } };
    }
    const { token, certificate } = await withTimeout(2 * CLOUD_TIMEOUT, stopped, (signal) =>
      runExecPlugin(exec, env, folder, signal),
    );
    const cloud = cloudOf(token);
    const profile = optionOf(exec, '--profile');
    const target = cloud && {
      cloud,
      identity: {
        arguments: cloud.name === 'eks' ? { as_aws_cli: true, profile } : {},
        env: { ...env, ...exec.env },
        cwd: folder,
      },
      cluster: {
        host: access.host,
        name: optionOf(exec, '--cluster-name', '--cluster-id', '-i'),
        location: optionOf(exec, '--region'),
      },
    };
    const route = { ...access.route, clientCertificate: certificate };
    return { credential: 'exec', access: { ...access, route }, token, target };
  } catch (error) {
    return { credential: undefined, access, problem: messageOf(error), ended: asEndedLogin(error) };
  }
}

export function asEndedLogin(error: unknown): EndedLogin | undefined {
  return error instanceof LoginEndedError ? { ...error.login, problem: error.problem } : undefined;
}
