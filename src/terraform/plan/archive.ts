import { readFileSync, statSync } from 'node:fs';
import { unzipSync, zipSync } from 'fflate';
import { cached } from '../../base/cached.ts';
import { messageOf, TfauthError } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { countValues, parseJson } from '../../base/json.ts';
import { decodeText } from '../../base/text.ts';
import { isSourceName, SourceTexts } from '../config/files.ts';
import type { Sources } from '../config/index.ts';
import { moduleRecords } from '../config/manifest.ts';
import { parseState, type StateObject } from '../state/index.ts';
import { protobufField } from './protobuf.ts';
import { verifyChecksums } from './zip-checksums.ts';

/** A plan file's members by name. Only those under `tfconfig/` are ever changed. */
export type PlanArchive = Readonly<Record<string, Uint8Array>>;

export class UnreadablePlan extends TfauthError {}
export class EncryptedPlan extends UnreadablePlan {}

export const MAX_PLAN_BYTES = 128 * 1024 * 1024;
/** Terraform writes about 30 bytes for each, and a plan holds its state twice. */
export const MAX_STATE_VALUES = 2_000_000;
/** OpenTofu's envelope starts with what its key providers need. */
const ENVELOPE_BYTES = 64 * 1024;
const MANIFEST = 'tfconfig/modules.json';
const BACKEND_FIELD = 13;

export function readPlan(path: string): PlanArchive {
  try {
    const stats = statSync(path);
    // To read a pipe would be to take the plan from Terraform.
    if (!stats.isFile()) throw new Error('it is not a file');
    if (stats.size > MAX_PLAN_BYTES) throw new Error('it is larger than 128 MiB');
    return openPlan(readFileSync(path));
  } catch (error) {
    throw error instanceof UnreadablePlan ? error : new UnreadablePlan(messageOf(error));
  }
}

export function openPlan(bytes: Uint8Array): PlanArchive {
  const start = decodeText(bytes.subarray(0, ENVELOPE_BYTES));
  if (start.startsWith('{') && start.includes('"encrypted_data"')) throw new EncryptedPlan('it is encrypted');
  if (!start.startsWith('PK')) throw new UnreadablePlan('it is remote, or not a plan');
  let total = 0;
  const withinLimit = ({ originalSize }: { originalSize: number }) => {
    total += originalSize;
    if (total > MAX_PLAN_BYTES) throw new Error('it unpacks to more than 128 MiB');
    return true;
  };
  let archive: PlanArchive;
  try {
    archive = unzipSync(bytes, { filter: withinLimit });
    verifyChecksums(bytes, archive);
  } catch (error) {
    throw new UnreadablePlan(messageOf(error));
  }
  if (!archive.tfplan || !archive[MANIFEST]) throw new UnreadablePlan('it holds no configuration');
  if (
    (archive.tfstate?.length ?? 0) > MAX_STATE_VALUES &&
    countValues(memberText(archive, 'tfstate')) > MAX_STATE_VALUES
  )
    throw new UnreadablePlan('its state has more than two million values');
  return archive;
}

export function packPlan(archive: PlanArchive): Uint8Array {
  return zipSync(archive, { level: 1 });
}

export function memberName(moduleKey: string, fileName: string): string {
  return `tfconfig/m-${moduleKey}/${fileName}`;
}

export function memberText(archive: PlanArchive, name: string): string {
  return decodeText(archive[name] ?? new Uint8Array());
}

/** The state that a plan starts from, with the data sources that it read. */
export function planState(archive: PlanArchive): StateObject[] | undefined {
  return parseState(memberText(archive, 'tfstate'));
}

/** The backend, its settings and the workspace that a plan is for, to compare with another's. They may hold a secret. */
export function planBackend({ tfplan }: PlanArchive): Uint8Array | undefined {
  return tfplan && protobufField(tfplan, BACKEND_FIELD);
}

/** The plan's own copy of the configuration, which is what `apply` uses. */
export function planSources(archive: PlanArchive, root: string): Sources {
  const texts = new SourceTexts();
  const byFolder = new Map<string, string[]>();
  for (const member of Object.keys(archive))
    cached(byFolder, member.slice(0, member.lastIndexOf('/') + 1), () => []).push(member);
  const modules = moduleRecords(parseJson(memberText(archive, MANIFEST))).map(({ key, folder }) => {
    const prefix = memberName(key, '');
    const files = (byFolder.get(prefix) ?? [])
      .filter((member) => isSourceName(member.slice(prefix.length)))
      .map((member) =>
        texts.file(member.slice(prefix.length), archive[member]?.length ?? 0, () =>
          memberText(archive, member),
        ),
      );
    return { key, folder: resolvePath(root, folder), files };
  });
  return {
    modules: modules.sort((a, b) => a.key.length - b.key.length),
    lockFile: memberText(archive, '.terraform.lock.hcl'),
  };
}
