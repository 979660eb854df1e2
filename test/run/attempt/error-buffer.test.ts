import { PassThrough, Writable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ErrorBuffer, forward } from '../../../src/run/attempt/error-buffer.ts';

const box = (title: string) => `\x1b[31m╷\x1b[0m\n\x1b[31m│\x1b[0m \x1b[1m${title}: \x1b[0mIt\n╵\n`;

function errorStream(holds = true, isJson = false) {
  const target = new PassThrough({ highWaterMark: 2 ** 24 });
  const stream = new ErrorBuffer(target, holds, isJson);
  onTestFinished(() => stream.end());
  return { stream, shown: () => String(target.read(target.readableLength) ?? '') };
}

test('forwarding waits for a slow reader', async () => {
  const target = new PassThrough({ highWaterMark: 4 });
  expect(forward(target, Buffer.from('a'))).toBeUndefined();
  const room = forward(target, Buffer.from('too much'));
  expect(await Promise.race([room, new Promise((resolve) => setImmediate(resolve, 'waiting'))])).toBe(
    'waiting',
  );
  target.resume();
  await room;
});

test('forwarding carries on when the reader has gone', async () => {
  const target = new Writable({
    highWaterMark: 1,
    write: (_chunk, _encoding, done) => done(new Error('EPIPE')),
  });
  target.on('error', () => {});
  await forward(target, Buffer.from('lost'));
  await new Promise(setImmediate);
  expect(forward(target, Buffer.from('lost too'))).toBeUndefined();
});

test.each([box('Error'), '\nError: It\n', 'Failed to save state\n'])(
  '%j is held, with all after it',
  (error) => {
    const { stream, shown } = errorStream();
    stream.write(Buffer.from(`before\n${box('Warning')}${error}`));
    stream.write(Buffer.from('after\n'));
    expect(shown()).toBe(`before\n${box('Warning')}`);
    stream.release();
    expect(shown()).toBe(`${error}after\n`);
  },
);

test('a warning, a quoted error and a prompt pass at once', () => {
  const { stream, shown } = errorStream();
  const text = `${box('Warning')}    Error: in a value\na.b (local-exec): Error: It\n  Enter a value: `;
  stream.write(Buffer.from(text));
  expect(shown()).toBe(text);
});

test('an error in JSON is held wherever the pipe cuts it, and no byte is lost', () => {
  const before = '{"@level":"info","@message":"Error: {\\"@level\\":\\"error\\""}\n{"@level":"warn"}\n';
  const text = `${before}{"@level":"error","@message":"Error: It"}\n`;
  for (let cut = 1; cut < text.length; cut++) {
    const [whole, ended] = [errorStream(true, true), errorStream(true, true)];
    for (const { stream } of [whole, ended]) stream.write(Buffer.from(text.slice(0, cut)));
    whole.stream.write(Buffer.from(text.slice(cut)));
    expect([whole.shown(), String(whole.stream.take())]).toEqual([before, text.slice(before.length)]);
    ended.stream.release();
    expect(ended.shown()).toBe(text.slice(0, cut));
  }
});

test('errors that are taken are never shown', () => {
  const { stream, shown } = errorStream();
  stream.write(Buffer.from(box('Error')));
  expect(String(stream.take())).toBe(box('Error'));
  stream.release();
  expect(shown()).toBe('');
});

test('nothing is held for long while Terraform runs, nor in bulk, nor when holding is off', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [slow, ended, bulky, off] = [
    errorStream(),
    errorStream(),
    errorStream(),
    errorStream(false),
  ] as const;
  for (const { stream } of [slow, ended, bulky, off]) stream.write(Buffer.from('Error: It\n'));
  bulky.stream.write(Buffer.alloc(5_000_000));
  expect([bulky.shown().length, off.shown()]).toEqual([5_000_010, 'Error: It\n']);
  ended.stream.end();
  vi.runAllTimers();
  expect([slow.shown(), ended.shown()]).toEqual(['Error: It\n', '']);
});

test('an error that came before all output was held has no time limit either', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { stream, shown } = errorStream();
  stream.write(Buffer.from('Error: It\n'));
  const passOn = stream.holdAll();
  vi.runAllTimers();
  expect(shown()).toBe('');
  passOn();
  vi.runAllTimers();
  expect(shown()).toBe('Error: It\n');
});

test('output that was held whole is passed on in order, and its errors are still held', () => {
  const { stream, shown } = errorStream();
  const passOn = stream.holdAll();
  for (const text of ['one\n', 'two\n', box('Error')]) stream.write(Buffer.from(text));
  expect(shown()).toBe('');
  passOn();
  expect([shown(), String(stream.take())]).toEqual(['one\ntwo\n', box('Error')]);
});
