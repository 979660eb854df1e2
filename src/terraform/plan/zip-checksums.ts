import { gzipSync } from 'node:zlib';

const END_OF_DIRECTORY = Buffer.from([0x50, 0x4b, 0x05, 0x06]);
const ENTRY_BYTES = 46;

/** The unzipper checks nothing, and a damaged plan that was packed again would look sound to Terraform. */
export function verifyChecksums(zip: Uint8Array, members: Readonly<Record<string, Uint8Array>>): void {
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

/** Early releases of Node 20 have no `zlib.crc32`, but a gzip trailer holds the same sum. */
function crc32(content: Uint8Array): number {
  // With room for all of it, the output is not copied a second time.
  const gzip = gzipSync(content, { level: 0, chunkSize: Math.ceil(content.length * 1.01) + 64 });
  return gzip.readUInt32LE(gzip.length - 8);
}
