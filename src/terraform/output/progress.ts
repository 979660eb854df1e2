import { ADDRESS } from './address.ts';
import type { Progress } from './diagnostic.ts';

const STEPS: Readonly<Record<string, Omit<Progress, 'address'>>> = {
  'Creating...': { action: 'create', stage: 'started' },
  'Creation complete': { action: 'create', stage: 'completed' },
  'Modifying...': { action: 'update', stage: 'started' },
  'Modifications complete': { action: 'update', stage: 'completed' },
  'Destroying...': { action: 'delete', stage: 'started' },
  'Destruction complete': { action: 'delete', stage: 'completed' },
  'Reading...': { action: 'read', stage: 'started' },
  'Read complete': { action: 'read', stage: 'completed' },
  'Opening...': { action: 'read', stage: 'started' },
  'Refreshing state...': { action: 'refresh', stage: 'started' },
  'Importing...': { action: 'import', stage: 'started' },
  'Importing from ID': { action: 'import', stage: 'started' },
  'Import complete': { action: 'import', stage: 'completed' },
  'Import prepared': { action: 'import', stage: 'completed' },
};

/** An instance's key can be a whole manifest, so this is generous. */
const MAX_LINE_LENGTH = 64 * 1024;
const STEP = Object.keys(STEPS).join('|').replaceAll('.', String.raw`\.`);
const LINE = new RegExp(String.raw`^(${ADDRESS})(?: \(deposed object \w+\))?: (${STEP})`, 'u');

export function readProgress(line: string): Progress | undefined {
  const text = line.slice(0, MAX_LINE_LENGTH);
  const [head = '', address, words = ''] = LINE.exec(text) ?? [];
  const step = STEPS[words];
  if (address === undefined || !step) return undefined;
  const id = /^[^[]*\[id=(.*)\]$/.exec(text.slice(head.length))?.[1];
  return { address, ...step, ...(id && { id }) };
}
