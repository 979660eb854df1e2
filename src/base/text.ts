const UTF8 = new TextDecoder();

/** Decodes a file as editors and shells save it: UTF-8, or UTF-16 with a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return UTF8.decode(bytes);
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

/** Six hex digits, for telling texts apart. Every command needs one, and node:crypto is slow to load. */
export function shortHash(text: string): string {
  const hash = [...text].reduce((sum, each) => (sum * 131 + each.charCodeAt(0)) % 16_777_213, 0);
  return hash.toString(16).padStart(6, '0');
}

/** Parses a boolean as the providers do, after Go's `strconv.ParseBool`. */
export function parseGoBoolean(text: string): boolean | undefined {
  return /^(1|t|true)$/i.test(text) ? true : /^(0|f|false)$/i.test(text) ? false : undefined;
}
