import type { Principal } from '../cloud.ts';

/** One principal however its ARN is written: with a session by STS, with a path by IAM. */
export function principalOf(arn: string): Principal {
  const [, partition, account, kind, rest = ''] =
    /^arn:([^:]+):(?:iam|sts)::([^:]*):(assumed-role|role)\/(.+)$/.exec(arn) ?? [];
  if (!kind) return { id: arn, label: arn };
  const segments = rest.split('/');
  const id = `arn:${partition}:iam::${account}:role/${segments.at(kind === 'role' ? -1 : -2) ?? rest}`;
  return { id, label: id };
}
