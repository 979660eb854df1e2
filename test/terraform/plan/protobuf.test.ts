import { expect, test } from 'vitest';
import { protobufField } from '../../../src/terraform/plan/protobuf.ts';

const WANTED = [0x6a, 2, 7, 8];

test('finds a field behind numbers, and behind long fields that hold its likeness', () => {
  const long = [0x1a, 0x80, 0x01, ...Array(128).fill(0x6a)];
  const message = Uint8Array.from([0x08, 0x03, 0xc8, 0x01, 0xff, 0x01, ...long, ...WANTED, 0x72, 0]);
  expect(protobufField(message, 13)).toEqual(Uint8Array.of(7, 8));
});

test.for([
  ['absent', [0x08, 0x03]],
  ['cut short', WANTED.slice(0, -1)],
  ['behind an unknown type', [0x0d, 0, 0, 0, 0, ...WANTED]],
] as const)('gives nothing for a field that is %s', ([, bytes]) => {
  expect(protobufField(Uint8Array.from(bytes), 13)).toBeUndefined();
});
