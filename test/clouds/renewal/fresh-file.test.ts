import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/base/duration.ts';
import { readText } from '../../../src/clouds/eks/files.ts';
import { TemporaryError } from '../../../src/clouds/http.ts';
import { OtherIdentityError } from '../../../src/clouds/issuer.ts';
import { privateName, SEES_READS } from '../../../src/clouds/private-file.ts';
import { PLAIN } from '../../../src/clouds/renewal/files.ts';
import { FreshFile } from '../../../src/clouds/renewal/fresh-file.ts';
import { scratchFolder } from '../../scratch.ts';

/** An assertion of five minutes, from an issuer whose clock is `skew` ahead. */
function issue(skew = 0) {
  const iat = Math.floor((Date.now() + skew) / SECOND);
  return `e30.${Buffer.from(JSON.stringify({ iat, exp: iat + 300 })).toString('base64url')}.x`;
}

function setUp(answer = async () => issue()) {
  vi.useFakeTimers({ toFake: ['Date'], now: 1_800_000_000_000 });
  onTestFinished(() => vi.useRealTimers());
  const folder = join(scratchFolder(), 'tfauth-run');
  mkdirSync(folder);
  const [path, original] = [privateName('copy'), 'original'].map((name) => join(folder, name));
  const [startedAt, asked, warnings] = [Date.now(), [], []];
  const renew = () => {
    asked.push((Date.now() - startedAt) / SECOND);
    return answer();
  };
  const text = issue();
  writeFileSync(original, text);
  const events = { onRenewed() {}, onEnded: (problem) => warnings.push(problem) };
  const file = new FreshFile(
    { path, original: { path: original, text }, format: PLAIN, renew, ...events },
    text,
    false,
  );
  async function pass(time) {
    for (let left = time; left > 0; left -= 5 * SECOND) {
      vi.setSystemTime(Date.now() + 5 * SECOND);
      await file.check();
    }
  }
  return { file, path, original, asked, warnings, pass, first: text, copy: () => readFileSync(path, 'utf8') };
}

test.for([0, HOUR, -HOUR])(
  'an assertion is renewed at half its life, with the clock %i ms off',
  async (skew) => {
    const { asked, pass } = setUp(async () => issue(skew));
    await pass(8 * MINUTE);
    expect(asked).toEqual([150, 300, 450]);
  },
);

test("an old assertion from the issuer's cache is renewed by its own end", async () => {
  const { asked, pass } = setUp(async () => issue(-2 * MINUTE));
  await pass(220 * SECOND);
  expect(asked).toEqual([150, 180, 210]);
});

test('an outage is ridden out in silence, and one that outlasts the assertion is named once', async () => {
  let isDown = true;
  const { pass, copy, first, warnings } = setUp(async () => {
    if (isDown) throw new TemporaryError('HTTP 503');
    return issue();
  });
  await pass(290 * SECOND);
  expect([copy(), warnings]).toEqual([first, []]);
  await pass(10 * MINUTE);
  expect(warnings).toEqual(['HTTP 503']);
  isDown = false;
  await pass(15 * SECOND);
  expect(copy()).not.toBe(first);
});

test('an endpoint that throttles is left alone for as long as it asks', async () => {
  const { pass, asked } = setUp(() => Promise.reject(new TemporaryError('HTTP 429', MINUTE)));
  await pass(280 * SECOND);
  expect(asked).toEqual([150, 210, 270]);
});

test('an issuer that stands for somebody else is asked only once', async () => {
  const { pass, asked, warnings } = setUp(() => Promise.reject(new OtherIdentityError('another subject')));
  await pass(10 * MINUTE);
  expect([asked, warnings]).toEqual([[150], ['another subject']]);
});

test.for(['original', 'path'])(
  'whatever rotates the file at its %s is followed, until it stops',
  async (place) => {
    const setup = setUp();
    const { pass, asked, copy } = setup;
    for (const wait of [MINUTE, 4 * MINUTE, 4 * MINUTE]) {
      await pass(wait);
      const rotated = issue();
      writeFileSync(setup[place], rotated);
      await setup.file.check();
      expect([copy(), asked]).toEqual([rotated, []]);
    }
    await pass(295 * SECOND);
    expect(asked).toHaveLength(1);
  },
);

test('an original that is being written is copied once it has contents, whatever they are', async () => {
  const { pass, original, copy, first, asked } = setUp();
  writeFileSync(original, '');
  await pass(5 * SECOND);
  expect(copy()).toBe(first);
  writeFileSync(original, 'opaque');
  await pass(10 * MINUTE);
  expect([copy(), asked]).toEqual(['opaque', []]);
});

test.runIf(SEES_READS)("the copy shows another program's reads, and not tfauth's own", async () => {
  const { file, path, pass, copy } = setUp();
  await pass(6 * MINUTE);
  readText('.', path, 'the assertion');
  expect(file.wasReadSince(0)).toBe(false);
  copy();
  expect([file.wasReadSince(0), file.wasReadSince(Infinity)]).toEqual([true, false]);
});
