import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const FOLDER = new URL('../../fixtures/logs/', import.meta.url);

export const RECORDINGS = readdirSync(FOLDER).filter((name) => name.endsWith('.log'));
export const pathOf = (name) => fileURLToPath(new URL(name, FOLDER));
export const recording = (name) => readFileSync(pathOf(name), 'utf8');

export function split(bytes, offsets) {
  const cuts = [0, ...offsets.map((offset) => offset % (bytes.length + 1)).sort((a, b) => a - b)];
  return cuts.map((cut, index) => bytes.subarray(cut, cuts[index + 1]));
}
