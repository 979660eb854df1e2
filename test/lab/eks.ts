import { setTimeout as sleep } from 'node:timers/promises';
import type { Aws, EksCluster, Identity } from './aws/index.ts';
import { signEksToken } from './aws/sign-token.ts';
import type { Rights } from './cluster/chores.ts';
import type { Cluster } from './cluster/index.ts';

export type Eks = Awaited<ReturnType<typeof joinEks>>;

/** Makes a cluster an EKS cluster of the given mock, with one IAM user as its administrator. */
export async function joinEks(cluster: Cluster, aws: Aws, name: string, fields: Partial<EksCluster>) {
  const record = aws.addCluster(name, { endpoint: cluster.host, ca: cluster.ca, ...fields });
  cluster.authenticators.push(aws.authenticator(record));
  // The API answers at once and the API server follows. Once the test is over, `untilExists` drops what is left.
  let changes: Promise<unknown> = Promise.resolve();
  const later = (change: () => Promise<unknown>) => {
    changes = changes.then(change).catch(() => {});
  };
  record.server = {
    stop: () => later(cluster.stop),
    setRights(arn, rights, delayMs) {
      later(() => cluster.revoke(arn));
      const due = sleep(delayMs, undefined, { ref: false });
      later(() => due.then(() => cluster.untilExists('/api')).then(() => cluster.grant(arn, rights)));
    },
  };

  async function allow({ arn }: { arn: string }, rights: Rights = 'admin'): Promise<void> {
    if (record.authenticationMode === 'CONFIG_MAP') record.awsAuth.push(arn.replace(/:role\/.*\//, ':role/'));
    else record.accessEntries.push(arn);
    await cluster.grant(arn, rights);
  }
  const user = aws.addUser(`${name}-admin`, { account: record.account });
  await allow(user);

  const token = (identity: Identity = user, ageMs = 0) =>
    signEksToken(identity, record.outpostId ?? name, { region: record.region, ageMs });

  return {
    ...cluster,
    name,
    aws,
    /** What the EKS API says of it. */
    record,
    user,
    /** The mock's address, the user's keys, and `var.cluster_name`, `var.host` and `var.cluster_ca`. */
    env: { ...aws.env, AWS_REGION: record.region, ...user.env, ...cluster.env, TF_VAR_cluster_name: name },
    /** Lets an IAM user or role in. With `none` it is known and has no rights. */
    allow,
    token,
    deadToken: (identity?: Identity) => token(identity, 3_600_000),

    /** Ends an AWS session, and resolves once the cluster refuses the tokens that it signed. */
    async endSession(session: Identity): Promise<void> {
      aws.endSession(session);
      await cluster.forgetEndedTokens();
    },

    /** The endpoint stops, and the EKS API no longer knows the cluster. */
    async delete(): Promise<void> {
      aws.deleteCluster(record);
      await cluster.stop();
    },
  };
}
