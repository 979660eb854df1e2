import { readFileSync, statSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';
import { messageOf, TfauthError } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { groupBy } from '../../base/groups.ts';
import { countValues, parseJson } from '../../base/json.ts';
import { decodeText } from '../../base/text.ts';
import { isSourceName, SourceTexts } from '../config/files.ts';
import type { Sources } from '../config/index.ts';
import { moduleRecords } from '../config/manifest.ts';
import { parseState, type StateObject } from '../state/index.ts';
import { protobufField, protobufValues } from './protobuf.ts';

/** A plan file's members by name. Only those under `tfconfig/` are ever changed. */
export type PlanArchive = Readonly<Record<string, Uint8Array>>;

export class UnreadablePlan extends TfauthError {}
export class EncryptedPlan extends UnreadablePlan {}

export const MAX_PLAN_BYTES = 128 * 1024 * 1024;
/** Terraform writes about 30 bytes for each value, and a plan holds its state twice. */
export const MAX_STATE_VALUES = 2_000_000;
/** In an encrypted plan, `encrypted_data` follows the key providers' metadata, within this many bytes. */
const ENVELOPE_BYTES = 64 * 1024;
const MANIFEST = 'tfconfig/modules.json';
const BACKEND_FIELD = 13;
const FIELDS = { resourceChanges: 3, change: 9, action: 1, address: 13 };
/** Delete then create, and create then delete. */
const REPLACING_ACTIONS: readonly unknown[] = [6, 7];

export function readPlan(path: string): PlanArchive {
  try {
    const stats = statSync(path);
    // Reading a pipe would leave nothing in it for Terraform.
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

/** The resource instances that a plan replaces, without the cost of `show`. A plan from before 1.0 may name none. */
export function replacedAddresses({ tfplan = new Uint8Array() }: PlanArchive): string[] {
  return [...protobufValues(tfplan, FIELDS.resourceChanges)].flatMap((entry) => {
    if (typeof entry === 'number') return [];
    const [action] = protobufValues(protobufField(entry, FIELDS.change) ?? new Uint8Array(), FIELDS.action);
    const address = REPLACING_ACTIONS.includes(action) && protobufField(entry, FIELDS.address);
    return address ? decodeText(address) : [];
  });
}

/** The plan's own copy of the configuration, which is what `apply` uses. */
export function planSources(archive: PlanArchive, root: string): Sources {
  const texts = new SourceTexts();
  const byFolder = groupBy(Object.keys(archive), (member) => member.slice(0, member.lastIndexOf('/') + 1));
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

const END_OF_DIRECTORY = Buffer.from([0x50, 0x4b, 0x05, 0x06]);
const ENTRY_BYTES = 46;

/** The unzipper checks nothing, and a damaged plan that was packed again would look sound to Terraform. */
function verifyChecksums(zip: Uint8Array, members: Readonly<Record<string, Uint8Array>>): void {
  const bytes = Buffer.from(zip.buffer, zip.byteOffset, zip.byteLength);
  const end = bytes.lastIndexOf(END_OF_DIRECTORY);
  let at = bytes.readUInt32LE(end + 16);
  for (let left = bytes.readUInt16LE(end + 10); left > 0; left--) {
    const [name = 0, extra = 0, comment = 0] = [28, 30, 32].map((field) => bytes.readUInt16LE(at + field));
    const content = members[bytes.toString('utf8', at + ENTRY_BYTES, at + ENTRY_BYTES + name)];
    if (!content || crc32(content) !== bytes.readUInt32LE(at + 16)) throw new Error('it is damaged');
    at += ENTRY_BYTES + name + extra + comment;
  }
}

/** Early versions of Node 20 have no `zlib.crc32`, but a gzip trailer holds the same sum. */
function crc32(content: Uint8Array): number {
  // With room for all of it, the output is not copied a second time.
  const gzip = gzipSync(content, { level: 0, chunkSize: Math.ceil(content.length * 1.01) + 64 });
  return gzip.readUInt32LE(gzip.length - 8);
}
