import * as z from 'zod/mini';
import { lazily } from '../../base/cached.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { addressOfBlock } from './address.ts';
import type { Diagnostic, Progress } from './diagnostic.ts';
import { clip } from './diagnostic-builder.ts';
import { readProgress } from './progress.ts';

const diagnosticLine = lazily(() =>
  z.object({
    type: z.literal('diagnostic'),
    diagnostic: z.object({
      severity: z.enum(['error', 'warning']),
      summary: z.string(),
      detail: z.nullish(z.string()),
      address: z.nullish(z.string()),
      range: z.nullish(z.object({ filename: z.string(), start: z.object({ line: z.coerce.number() }) })),
      snippet: z.nullish(z.object({ context: z.nullish(z.string()) })),
    }),
  }),
);

const hookLine = lazily(() =>
  z.object({
    type: z.enum(['apply_start', 'apply_complete', 'refresh_start', 'refresh_complete']),
    hook: z.object({
      resource: z.object({ addr: z.string() }),
      action: z.optional(z.enum(['create', 'update', 'delete', 'read', 'import'])),
      id_value: z.nullish(z.string()),
    }),
  }),
);

/** Terraform and OpenTofu agree only on the message. */
const ephemeralLine = lazily(() =>
  z.object({
    type: z.string().check(z.startsWith('ephemeral_')),
    '@message': z.string(),
  }),
);

/** An error that was cut short still counts, or the run might look safe to repeat. */
const UNREADABLE: Diagnostic = {
  severity: 'error',
  summary: 'An error whose JSON is incomplete or too long to read',
  detail: '',
  address: null,
};

/** One line of `-json` output. */
export function readJsonLine(line: string): Diagnostic | Progress | undefined {
  const value = parseJson(line);
  const event = has(value, 'diagnostic') ? diagnosticFrom(value) : progressFrom(value);
  const lost = line.startsWith('{"@level":"error","@message":"Error: ');
  return event ?? (lost ? UNREADABLE : undefined);
}

/** A quick test before validation, which is slow when it fails. */
function has(value: unknown, key: string): boolean {
  return isRecord(value) && key in value;
}

function diagnosticFrom(value: unknown): Diagnostic | undefined {
  const found = diagnosticLine().safeParse(value).data?.diagnostic;
  if (!found) return undefined;
  return {
    severity: found.severity,
    summary: clip(found.summary).replace(/\s+/g, ' ').trim(),
    detail: clip(found.detail ?? '').trim(),
    ...(found.address ? { address: clip(found.address) } : addressOfBlock(found.snippet?.context)),
    ...(found.range && { file: found.range.filename, line: found.range.start.line }),
  };
}

function progressFrom(value: unknown): Progress | undefined {
  if (!has(value, 'hook')) return undefined;
  const found = hookLine().safeParse(value).data;
  if (!found) return readProgress(ephemeralLine().safeParse(value).data?.['@message'] ?? '');
  const action = found.type.startsWith('refresh') ? 'refresh' : found.hook.action;
  if (!action) return undefined;
  return {
    address: found.hook.resource.addr,
    action,
    stage: found.type.endsWith('start') ? 'started' : 'completed',
    ...(found.hook.id_value && { id: found.hook.id_value }),
  };
}
