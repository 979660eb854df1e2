import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB_AGENT } from './client.ts';

export interface ApiRequest {
  /** Absent when the credential was refused; `system:anonymous` when there was none. */
  readonly user: string | undefined;
  /** The `tokenId` of a cloud token. */
  readonly uid: string | undefined;
  readonly verb: string;
  readonly path: string;
  readonly resource: string | undefined;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly status: number;
  readonly agent: string;
}

export const AUDIT_LOG = 'audit.log';

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver'] }, { level: 'Metadata' }],
};

/** Every request that the API server has answered since a time, but for its own and the lab's. */
export function readAuditLog(folder: string, since: number): ApiRequest[] {
  const wholeLines = readFileSync(join(folder, AUDIT_LOG), 'utf8').split('\n').slice(0, -1);
  const events = wholeLines
    .map((line) => JSON.parse(line))
    .filter((event) => event.userAgent !== LAB_AGENT && Date.parse(event.requestReceivedTimestamp) >= since);
  // A watch is logged when it starts and again when it ends.
  return [...new Map(events.map((event) => [event.auditID, event])).values()].map((event) => ({
    user: event.user?.username,
    uid: event.user?.uid,
    verb: event.verb,
    path: event.requestURI,
    resource: event.objectRef?.resource,
    namespace: event.objectRef?.namespace,
    name: event.objectRef?.name,
    status: event.responseStatus?.code,
    agent: event.userAgent,
  }));
}
