import { expect, onTestFinished, test, vi } from 'vitest';
import { gkeTokenCommand } from '../../../src/cli/commands/token-gke.ts';
import { CLOUD_SCOPE } from '../../lab/google/index.ts';
import { setUp } from './setup.ts';

/** Runs the command with nothing but `env` for an environment, and returns what it printed. */
async function run(args: string[], env = {}): Promise<string> {
  const original = process.env;
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  process.env = { METADATA_SERVER_DETECTION: 'none', ...env };
  try {
    const command = gkeTokenCommand()
      .exitOverride()
      .configureOutput({ writeErr: () => {} });
    await command.parseAsync(args, { from: 'user' });
    return String(write.mock.lastCall?.[0]);
  } finally {
    process.env = original;
  }
}

test('prints an ExecCredential for the identity in its flags', async () => {
  const { google, request, write } = await setUp();
  const base = google.serviceAccount('base');
  const first = google.serviceAccount('first', [base.email]).email;
  const second = google.serviceAccount('second', [first]).email;
  const { email, id } = google.serviceAccount('deploy', [second]);
  const flags = [
    `--credentials-file=${write('key.json', base.key)}`,
    `--impersonate-service-account=${email}`,
    `--delegates=${first},${second}`,
    `--scopes=${CLOUD_SCOPE}`,
  ];
  const { kind, status } = JSON.parse(await run(flags, request().identity.env));
  expect(kind).toBe('ExecCredential');
  expect(await google.authenticator(status.token)).toMatchObject({ user: id });
  expect(Date.parse(status.expirationTimestamp)).toBeLessThan(
    google.directory.grants.get(status.token).expiresAt,
  );
});

test('--raw prints the bare token, a fixed one included', async () => {
  const { google, request } = await setUp();
  const token = google.serviceAccount('deploy').token();
  expect(await run(['--raw'], request({}, { GOOGLE_OAUTH_ACCESS_TOKEN: token }).identity.env)).toBe(
    `${token}\n`,
  );
});

test.each([
  [['--credentials-file', '{"type":"service_account"}'], 'takes a path'],
  [['--impersonate-service-account', ''], '--impersonate-service-account is empty'],
  [['--scopes', ','], '--scopes is empty'],
])('refuses %j', async (args, message) => {
  const { request } = await setUp();
  await expect(run(args, request().identity.env)).rejects.toThrow(message);
});
