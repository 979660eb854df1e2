import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/base/duration.ts';
import { createReporter } from '../../src/base/reporter.ts';
import { scheduleNotices } from '../../src/run/logins/notices.ts';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const keys = (left) => ({
  AWS_ACCESS_KEY_ID: 'id',
  AWS_SECRET_ACCESS_KEY: 'secret',
  AWS_SESSION_TOKEN: 'session',
  AWS_CREDENTIAL_EXPIRATION: new Date(NOW + left).toISOString(),
});
const ARM_OIDC_TOKEN = `e30.${btoa(JSON.stringify({ exp: (NOW + 10 * MINUTE) / SECOND }))}.x`;
const [S3, AZURERM] = ['backend "s3" {}', 'backend "azurerm" {}'];

/** What has been said after each of the times. */
function saidAfter(env, text, ...times) {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout'], now: NOW });
  onTestFinished(() => vi.useRealTimers());
  const lines = [];
  const reporter = createReporter('normal', { write: (line) => lines.push(line) }, {});
  scheduleNotices({ env, reporter }, { modules: [{ files: [{ text }] }] });
  return times.map((time) => {
    vi.advanceTimersByTime(NOW + time - Date.now());
    return lines.join('');
  });
}

test.for([
  [keys(HOUR), S3, 45 * MINUTE, /^tfauth: the AWS session .* ends at 13:00:00 UTC.*Get new ones.*\n$/],
  [
    { ARM_OIDC_TOKEN, TF_BUILD: 'True' },
    AZURERM,
    9 * MINUTE,
    /^tfauth: .* ends at 12:10:00 UTC.*SYSTEM_ACCESSTOKEN.*\n$/,
  ],
])('only a run that comes near the end of its login hears of it (%#)', ([env, text, time, message]) => {
  expect(saidAfter(env, text, time - SECOND, 5 * HOUR)).toEqual(['', expect.stringMatching(message)]);
});

test.for([
  ['an expiry that was left over', keys(-MINUTE), S3],
  ['permanent keys', { ...keys(MINUTE), AWS_SESSION_TOKEN: undefined, TFAUTH_LOGIN_ROLE: 'role' }, S3],
  ['keys that the configuration does not use', keys(MINUTE), AZURERM],
  ['an assertion that a secret beats', { ARM_OIDC_TOKEN, ARM_CLIENT_SECRET: 'secret' }, AZURERM],
])('nothing is said of %s', ([, env, text]) => {
  expect(saidAfter(env, text, 5 * HOUR)).toEqual(['']);
});

test("under --aws-role, a provisioner's own session keys are named", () => {
  const text = 'provisioner "local-exec" { environment = { AWS_SESSION_TOKEN = var.session } }';
  expect(saidAfter({ TFAUTH_LOGIN_ROLE: 'role' }, text, 0)).toEqual([
    expect.stringContaining('cannot be renewed'),
  ]);
  expect(saidAfter({}, text, 0)).toEqual(['']);
});
