// The Secret or ConfigMap in which Helm keeps one revision of a release.
import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import { orUndefined } from '../base/errors.ts';
import { exactJson, parseExactJson } from '../base/exact-json.ts';

// These schemas keep every field that they do not name, so that a record is written back whole.
const objectSchema = z.looseObject({
  kind: z.enum(['Secret', 'ConfigMap']),
  metadata: z.looseObject({
    resourceVersion: z.string(),
    creationTimestamp: z.string(),
    labels: z.record(z.string(), z.string()),
    ownerReferences: z.optional(z.array(z.looseObject({ kind: z.string(), name: z.string() }))),
    managedFields: z.optional(z.array(z.looseObject({ manager: z.optional(z.string()) }))),
  }),
  data: z.looseObject({ release: z.string() }),
});
const releaseSchema = z.looseObject({
  version: z.number(),
  info: z.looseObject({ status: z.string(), first_deployed: z.optional(z.string()) }),
  chart: z.looseObject({ metadata: z.looseObject({ name: z.string() }) }),
  manifest: z.optional(z.string()),
});

export interface WholeRecord {
  readonly object: z.output<typeof objectSchema>;
  readonly release: z.output<typeof releaseSchema>;
}

const MAX_RELEASE_SIZE = 128 * 1024 * 1024;

/** Helm stores gzipped JSON in base64, and a Secret's data is in base64 once more. */
export function decodeRecord(body: unknown): WholeRecord | undefined {
  const object = objectSchema.safeParse(body).data;
  if (!object) return undefined;
  const json = orUndefined(() => {
    const stored = object.kind === 'Secret' ? atob(object.data.release) : object.data.release;
    return gunzipSync(Buffer.from(stored, 'base64'), { maxOutputLength: MAX_RELEASE_SIZE }).toString();
  });
  const release = releaseSchema.safeParse(parseExactJson(json ?? '')).data;
  return release && { object, release };
}

/** The record as Helm leaves it when an operation fails. Its `resourceVersion` makes a late write of it fail. */
export function markedFailed({ object, release }: WholeRecord, now: number): WholeRecord['object'] {
  const description = `Interrupted while ${release.info.status}; marked failed by tfauth doctor --fix`;
  const failed = { ...release, info: { ...release.info, status: 'failed', description } };
  const stored = gzipSync(exactJson(failed)).toString('base64');
  const labels = { ...object.metadata.labels, status: 'failed', modifiedAt: String(Math.floor(now / 1000)) };
  return {
    ...object,
    metadata: { ...object.metadata, labels },
    data: { ...object.data, release: object.kind === 'Secret' ? btoa(stored) : stored },
  };
}

/** When Helm last wrote the record. */
export function writtenAt({ object: { metadata } }: WholeRecord): number {
  return Math.max(Date.parse(metadata.creationTimestamp), Number(metadata.labels.modifiedAt) * 1000 || 0);
}
