import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allFindings } from '../../src/diagnosis/findings.ts';
import { readLog } from '../../src/diagnosis/log/read.ts';
import { renderFinding } from '../../src/diagnosis/render.ts';
import { LineReader } from '../../src/terraform/output/line-reader.ts';
import { cases } from './errors.json';
import { FORMS, parse } from './forms.ts';
import { RECORDINGS, recording, split } from './recordings.ts';

const RUNS = { seed: 20260102, numRuns: Number(process.env.FUZZ_RUNS ?? 100) };

const printed = Object.values(FORMS).flatMap((print) => cases.map(print));
const whole = fc.constantFrom(...printed, ...RECORDINGS.map(recording));
const realLine = fc.constantFrom(...new Set(RECORDINGS.flatMap((name) => recording(name).split(/(?<=\n)/))));
const piece = fc.constantFrom(
  '╷\n',
  '│ ',
  '╵\n',
  'Error: ',
  '\n',
  '\r',
  '\x1b[',
  '{',
  '> ',
  '```',
  'a = <<EOT\n',
  'EOT\n',
);
const offsets = fc.array(fc.nat(), { maxLength: 40 });
const garbled = fc
  .array(fc.oneof(fc.constantFrom(...printed), realLine, piece, fc.uint8Array()), {
    maxLength: 40,
    size: 'max',
  })
  .map((parts) => Buffer.concat(parts.map((part) => Buffer.from(part))));

test('chunking never changes what is read from a run', () => {
  const output = fc.array(whole, { minLength: 1, maxLength: 3 }).map((parts) => Buffer.from(parts.join('')));
  fc.assert(
    fc.property(fc.oneof(output, garbled), offsets, (bytes, cuts) => {
      expect(parse(...split(bytes, cuts))).toEqual(parse(bytes));
    }),
    RUNS,
  );
});

test('a byte at a time gives the same as all at once', () => {
  const bytes = Buffer.from(recording('terraform-1.15-colour.log'));
  expect(parse(...Array.from(bytes, (byte) => Uint8Array.of(byte)))).toEqual(parse(bytes));
});

test('passing over lines in bulk gives the same as reading each', () => {
  fc.assert(
    fc.property(garbled, (bytes) => {
      const each = { diagnostics: [], progress: [] };
      const reader = new LineReader({
        diagnostic: (found) => each.diagnostics.push(found),
        progress: (step) => each.progress.push(step),
      });
      for (const line of bytes.toString().split('\n')) reader.read(line);
      reader.end();
      expect(parse(bytes)).toEqual(each);
    }),
    RUNS,
  );
});

test('a garbled log reads the same in any chunks, and its findings cannot drive a terminal', async () => {
  await fc.assert(
    fc.asyncProperty(garbled, offsets, async (bytes, cuts) => {
      const log = await readLog([bytes]);
      expect(await readLog(split(bytes, cuts))).toEqual(log);
      for (const finding of allFindings(log.errors))
        expect(renderFinding(finding)).not.toMatch(/[^\P{Cc}\n]/u);
    }),
    RUNS,
  );
});
