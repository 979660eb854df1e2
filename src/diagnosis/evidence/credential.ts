import { messageOf } from '../../base/errors.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { cloudOf } from '../../clouds/registry.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import type { Target } from '../../live/broker/minter.ts';
import type { Exec } from './connection-args.ts';
import type { EvidenceContext } from './context.ts';
import { optionOf, runExecPlugin } from './exec-plugin.ts';
import type { Inspection } from './provider.ts';
import type { Evidence } from './types.ts';

/** The best credential that a block could show its cluster now. */
export interface ClusterLogin {
  /** The kind of credential, if it is known. */
  readonly credential: Evidence['credential'];
  readonly access: ClusterAccess | undefined;
  readonly token?: string | undefined;
  /** The identity with which to ask the token's cloud. */
  readonly target?: Target | undefined;
  readonly problem?: string | undefined;
}

/** With `isLive`, tfauth would mint for the block, so an identity that it only assumes counts too. */
export async function logIn(
  inspection: Inspection,
  isLive: boolean,
  context: EvidenceContext,
): Promise<ClusterLogin> {
  const { access, token, exec, session, gap, wasReported } = inspection;
  const { broker, stopped } = context;
  if (exec) return access ? logInWithPlugin(exec, access, context) : { credential: undefined, access };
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
  { query, stopped }: EvidenceContext,
): Promise<ClusterLogin> {
  const { env, folder } = query.context;
  try {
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
    return { credential: undefined, access, problem: messageOf(error) };
  }
}
