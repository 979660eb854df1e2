import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, sep } from 'node:path';
import { cached } from '../../base/cached.ts';
import { messageOf } from '../../base/errors.ts';
import { UnreadableConfiguration } from '../hcl/syntax.ts';
import type { Flavour } from '../version.ts';

export interface SourceFile {
  readonly name: string;
  readonly text: string;
}

export const MAX_SOURCE_BYTES = 96 * 1024 * 1024;
/** The byte order mark of UTF-16, read as UTF-8. */
const UTF16_MARK = '\ufffd\ufffd';

export function isSourceName(name: string): boolean {
  return /\.(tf|tofu)(\.json)?$/.test(name) && !name.startsWith('.');
}

export function isOverrideName(name: string): boolean {
  return /(^|_)override\.(tf|tofu)(\.json)?$/.test(name);
}

export function readSourceFiles(folder: string, texts = new SourceTexts()): SourceFile[] {
  try {
    return readdirSync(folder)
      .filter(isSourceName)
      .flatMap((name) => {
        const path = folder + sep + name;
        const stats = statSync(path, { throwIfNoEntry: false });
        return stats?.isFile() ? [texts.file(name, stats.size, () => readText(path))] : [];
      });
  } catch (error) {
    throw new UnreadableConfiguration(messageOf(error));
  }
}

/** The texts of one configuration. Each is held and counted once, however often its module is called. */
export class SourceTexts {
  readonly #texts = new Map<string, string>();
  #bytes = 0;

  file(name: string, size: number, read: () => string): SourceFile {
    const tooLarge = () =>
      new UnreadableConfiguration(`with ${name}, the configuration is larger than 96 MiB`);
    if (size > MAX_SOURCE_BYTES) throw tooLarge();
    const fresh = read();
    const text = cached(this.#texts, fresh, () => {
      this.#bytes += size;
      if (this.#bytes > MAX_SOURCE_BYTES) throw tooLarge();
      return fresh;
    });
    return { name, text };
  }
}

function readText(path: string): string {
  const text = readFileSync(path, 'utf8');
  // PowerShell's `>` writes UTF-16. Terraform's own error about it would be blamed on the override.
  if (text.startsWith(UTF16_MARK))
    throw new Error(`${basename(path)} is saved as UTF-16, and Terraform reads only UTF-8`);
  return text.replace(/^\ufeff/, '');
}

/** The files that the tool loads, in the order in which it merges them. */
export function loadedBy(flavour: Flavour, files: readonly SourceFile[]): SourceFile[] {
  const names = new Set(files.map(({ name }) => name));
  const isLoaded = ({ name }: SourceFile) =>
    /\.tofu(\.json)?$/.test(name)
      ? flavour === 'tofu'
      : flavour === 'terraform' || !names.has(name.replace(/\.tf(\.json)?$/, '.tofu$1'));
  const rank = ({ name }: SourceFile) => Number(isOverrideName(name));
  return files.filter(isLoaded).sort((a, b) => rank(a) - rank(b) || byteOrder(a.name, b.name));
}

export function byteOrder(a: string, b: string): number {
  // Below the surrogates, UTF-16 and UTF-8 sort alike.
  if (!/[\ud800-\uffff]/.test(a + b)) return a < b ? -1 : Number(a > b);
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
