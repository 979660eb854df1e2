import { join } from 'node:path';
import { execa } from 'execa';
import { startDaemon } from '../daemon.ts';

// etcd wants a port even in a socket's name. The sockets are files in the working folder.
export const ETCD_URL = 'unix://etcd:0';
const FLAGS = [
  '--data-dir=etcd',
  `--listen-client-urls=${ETCD_URL}`,
  `--advertise-client-urls=${ETCD_URL}`,
  '--listen-peer-urls=unix://peer:0',
  '--unsafe-no-fsync',
  '--max-txn-ops=10000',
];

// The default limits of a few seconds are too short for a busy machine.
const CLIENT_FLAGS = [`--endpoints=${ETCD_URL}`, '--dial-timeout=60s', '--command-timeout=60s'];

/** The API server writes these by itself, also after it has said that it is ready. */
const SERVER_OWN = new RegExp(
  `^/registry/(${[
    'namespaces/kube-(system|public|node-lease)$',
    'configmaps/kube-system/(extension-apiserver|kube-apiserver)-',
    'leases/kube-system/apiserver-',
    'services/specs/default/kubernetes$',
    'ipaddresses/10\\.96\\.0\\.1$',
    '(apiregistration\\.k8s\\.io|flowschemas|prioritylevelconfigurations|ranges|servicecidrs)/',
  ].join('|')})`,
);

/** The revision at which each key was last written. */
type Revisions = ReadonlyMap<string, number>;

export function startEtcd(bin: string, folder: string) {
  const etcdctl = async (args: string[], input = '') =>
    (await execa(join(bin, 'etcdctl'), [...CLIENT_FLAGS, ...args], { cwd: folder, extendEnv: false, input }))
      .stdout;

  async function revisions(): Promise<Revisions> {
    const listing = await etcdctl(['get', '/registry/', '--prefix', '--keys-only', '--write-out=json']);
    const entries: { key: string; mod_revision: number }[] = JSON.parse(listing).kvs;
    const all = entries.map(({ key, mod_revision }) => [atob(key), mod_revision] as const);
    return new Map(all.filter(([key]) => !SERVER_OWN.test(key)));
  }

  /**
   * Deletes every object that was added since `start`. The API would wait for finalizers, which no controller
   * removes here. False if deleting cannot undo what was done.
   */
  async function goBackTo(start: Revisions): Promise<boolean> {
    const now = await revisions();
    const added = [...now.keys()].filter((key) => !start.has(key));
    if ([...start].some(([key, revision]) => now.get(key) !== revision)) return false;
    if (added.some((key) => key.includes('/customresourcedefinitions/'))) return false;
    // A transaction is three lists, each ended by an empty line: conditions, then and else.
    await etcdctl(['txn'], `\n${added.map((key) => `del ${JSON.stringify(key)}\n`).join('')}\n\n`);
    return true;
  }

  return { daemon: startDaemon(join(bin, 'etcd'), FLAGS, folder), revisions, goBackTo };
}
