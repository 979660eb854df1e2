import { chmodSync, lstatSync, statSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { OVERRIDE_MARKER } from '../../../src/live/override/name.ts';
import type { ModuleOverride } from '../../../src/live/override/render.ts';
import { addOverrides, cleanPlanFile, removeOverrides } from '../../../src/live/override/saved-plan.ts';
import {
  EncryptedPlan,
  MAX_PLAN_BYTES,
  MAX_STATE_VALUES,
  openPlan,
  type PlanArchive,
  packPlan,
  planSources,
  readPlan,
  UnreadablePlan,
} from '../../../src/terraform/plan/archive.ts';
import { scratchFolder } from '../../scratch.ts';

const NAME = 'zzz_tfauth_override.tf';
const KEYS = ['', 'a', 'a.b', 'é'];
const bytesOf = (text: string) => new TextEncoder().encode(text);
const overrideFor = (key: string) =>
  ({ module: { key }, name: NAME, text: OVERRIDE_MARKER }) as ModuleOverride;

function seeded(seed: number) {
  let state = seed;
  return (below: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

function randomPlan(random: (below: number) => number): PlanArchive {
  const noise = () => Uint8Array.from({ length: random(60) }, () => random(256));
  // The user's own file may have a name like the override's.
  const names = ['main.tf', 'x.tf.json', 'a_tfauth_override.tf'];
  const files = KEYS.flatMap((key) =>
    names.filter(() => random(2)).map((name) => `tfconfig/m-${key}/${name}`),
  );
  return {
    ...Object.fromEntries(['tfplan', 'tfstate', ...files].map((name) => [name, noise()])),
    'tfconfig/modules.json': bytesOf(JSON.stringify(KEYS.map((Key) => ({ Key, Dir: Key || '.' })))),
  };
}

test('overrides reach their modules, and taking them out restores every byte', () => {
  for (let seed = 1; seed <= 12; seed++) {
    const random = seeded(seed);
    const plan = randomPlan(random);
    const keys = KEYS.filter(() => random(2));
    const live = openPlan(
      packPlan(addOverrides(addOverrides(plan, [overrideFor('a')]), keys.map(overrideFor))),
    );
    const overridden = planSources(live, '/').modules.filter(({ files }) =>
      files.some(({ name }) => name === NAME),
    );
    expect(overridden.map(({ key }) => key).sort(), `seed ${seed}`).toEqual(keys);
    expect(openPlan(packPlan(removeOverrides(live))), `seed ${seed}`).toEqual(plan);
  }
});

test('a plan that is cut short is unreadable, and says so in no other way', () => {
  const random = seeded(1);
  const bytes = packPlan(randomPlan(random));
  for (let round = 1; round <= 60; round++) {
    expect(() => openPlan(bytes.subarray(0, random(bytes.length - 22))), `round ${round}`).toThrow(
      UnreadablePlan,
    );
  }
});

test('a damaged member makes the plan unreadable, and is never packed again as if it were sound', () => {
  const random = seeded(2);
  const plan = randomPlan(random);
  const sound = packPlan(plan);
  for (let round = 1; round <= 100; round++) {
    const bytes = sound.slice();
    const at = random(bytes.length);
    bytes[at] = (bytes[at] ?? 0) ^ (1 << random(8));
    let opened: PlanArchive;
    try {
      opened = openPlan(bytes);
    } catch (error) {
      expect(error, `round ${round}`).toBeInstanceOf(UnreadablePlan);
      continue;
    }
    expect(opened.tfplan, `round ${round}`).toEqual(plan.tfplan);
  }
});

test('tells an encrypted plan from other files', () => {
  expect(() => openPlan(bytesOf('{"meta":{},"encrypted_data":"x"}'))).toThrow(EncryptedPlan);
  expect(() => openPlan(bytesOf('{"remote_plan_format":1}'))).toThrow('remote');
  expect(() => openPlan(packPlan({ other: bytesOf('') }))).toThrow('no configuration');
  expect(() => readPlan(tmpdir())).toThrow('not a file');
});

test('a plan over the size limit is refused, packed or unpacked', () => {
  const file = join(scratchFolder(), 'tfplan');
  writeFileSync(file, '');
  truncateSync(file, MAX_PLAN_BYTES + 1);
  expect(() => readPlan(file)).toThrow('it is larger than 128 MiB');

  const bytes = Buffer.from(zipSync({ tfplan: bytesOf('') }, { level: 0 }));
  const unpackedSize = bytes.indexOf('PK\x01\x02') + 24;
  bytes.writeUInt32LE(MAX_PLAN_BYTES + 1, unpackedSize);
  expect(() => openPlan(bytes)).toThrow('it unpacks to more than 128 MiB');
});

test('cleaning a plan keeps its mode, and a link to it', () => {
  const folder = scratchFolder();
  const [file, link] = [join(folder, 'tfplan'), join(folder, 'link')];
  const plan = randomPlan(seeded(1));
  writeFileSync(file, packPlan(addOverrides(plan, [overrideFor('')])));
  chmodSync(file, 0o640);
  // Windows keeps only whether a file can be written.
  const { mode } = statSync(file);
  symlinkSync(file, link);
  cleanPlanFile(link);
  expect(readPlan(file)).toEqual(plan);
  expect([statSync(file).mode, lstatSync(link).isSymbolicLink()]).toEqual([mode, true]);
});

test('a plan whose state has too many values to parse is refused', () => {
  const tfstate = bytesOf(`[${'0,'.repeat(MAX_STATE_VALUES)}0]`);
  const bytes = packPlan({ ...randomPlan(seeded(3)), tfstate });
  expect(() => openPlan(bytes)).toThrow('more than two million values');
});
