import { TfauthError } from '../../base/errors.ts';
import { MAX_LINE_LENGTH } from '../../terraform/output/line-reader.ts';

export const MAX_LOG_BYTES = 1024 ** 3;
const SAMPLE_BYTES = 1024;

type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Calls back with each line of a log, whatever its encoding and line ends. */
export async function eachLine(bytes: Bytes, onLine: (line: string) => void): Promise<void> {
  let pending = '';
  let afterReturn = false;
  for await (const text of decode(bytes)) {
    // `\r\n`, and even `\r\r\n`, is one line break, also when a chunk ends inside it.
    const fresh: string = afterReturn ? text.replace(/^\r*\n?/, '') : text;
    afterReturn = fresh === '' ? afterReturn && !text.endsWith('\n') : fresh.endsWith('\r');
    const pieces = fresh.split(/\r+\n?|\n/);
    for (const [index, piece] of pieces.entries()) {
      pending += piece.slice(0, MAX_LINE_LENGTH - pending.length);
      if (index === pieces.length - 1) break;
      onLine(pending);
      pending = '';
    }
  }
  onLine(pending);
}

export function tooLarge(): TfauthError {
  return new TfauthError(
    'the log is larger than 1 GiB, the most that tfauth reads. Errors come last, so try: tail -c 100000000 FILE | tfauth explain',
  );
}

async function* decode(bytes: Bytes): AsyncGenerator<string> {
  let sample = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > MAX_LOG_BYTES) throw tooLarge();
    if (decoder) yield decoder.decode(chunk, { stream: true });
    else {
      sample = Buffer.concat([sample, chunk]);
      if (sample.length < SAMPLE_BYTES) continue;
      decoder = new TextDecoder(encodingOf(sample));
      yield decoder.decode(sample, { stream: true });
    }
  }
  yield decoder ? decoder.decode() : new TextDecoder(encodingOf(sample)).decode(sample);
}

function encodingOf(bytes: Buffer): string {
  const magic = bytes.toString('hex', 0, 4);
  if (magic.startsWith('1f8b'))
    throw new TfauthError('the log is compressed. Try: gunzip -c FILE | tfauth explain');
  if (magic === '504b0304') {
    throw new TfauthError(
      'this is a zip file or a saved plan, not a log. Give tfauth the text that Terraform printed',
    );
  }
  if (magic.startsWith('fffe')) return 'utf-16le';
  if (magic.startsWith('feff')) return 'utf-16be';

  // With no byte order mark, UTF-16 shows in the zero half of every ASCII character.
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const zeros = (parity: number) => sample.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (zeros(1) - zeros(0) > sample.length / 8) return 'utf-16le';
  return zeros(0) - zeros(1) > sample.length / 8 ? 'utf-16be' : 'utf-8';
}
