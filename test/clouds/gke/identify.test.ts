import { expect, test } from 'vitest';
import { CLOUD_SCOPE, PROJECT } from '../../lab/google/index.ts';
import { failure, setUp } from './setup.ts';

async function setUpIdentify() {
  const lab = await setUp();
  return { ...lab, identify: (token, args = {}) => lab.client.identify(token, lab.request(args)) };
}

test('a valid token has a principal and an expiry, and needs no login', async () => {
  const { google, identify } = await setUpIdentify();
  google.directory.tokenLifetime = 600_000;
  for (const { email, token } of [google.serviceAccount('deploy'), google.user('dev@example.com')]) {
    const grant = google.directory.grants.get(token());
    const info = await identify(grant.token);
    expect(info).toMatchObject({ expired: false, principal: { id: email, label: email } });
    expect(Math.abs(info.expiresAt - grant.expiresAt)).toBeLessThan(30_000);
  }
  expect(google.calls.map((call) => call.url.href)).toEqual(
    Array(2).fill('https://oauth2.googleapis.com/tokeninfo'),
  );
});

test('without the email scope, a service account is the number that the cluster sees', async () => {
  const { google, identify } = await setUpIdentify();
  const token = google.serviceAccount('deploy').token([CLOUD_SCOPE]);
  const { principal } = await identify(token);
  expect(principal.id).toBe((await google.authenticator(token)).user);
  expect(principal.label).toContain('lacks the userinfo.email scope');
});

test("without the email scope, a person is not mistaken for gcloud's shared client", async () => {
  const { google, identify } = await setUpIdentify();
  const info = await identify(google.user('dev@example.com').token([CLOUD_SCOPE]));
  expect(info).toMatchObject({ expired: false, principal: undefined });
});

test('an expired or unknown token has expired', async () => {
  const { google, identify } = await setUpIdentify();
  const token = google.serviceAccount('deploy').token();
  google.expire(token);
  expect(await identify(token)).toEqual({ expired: true });
  expect(await identify('ya29.unknown')).toEqual({ expired: true });
});

test('a federated token that tokeninfo does not know has expired only when the GKE API says so', async () => {
  const { google, identify, mint } = await setUpIdentify();
  const { token } = await mint({ credentials: JSON.stringify(google.workforceUser('dev')) });
  expect(await identify(token)).toEqual({ expired: false });
  expect(await identify(token, { project: PROJECT })).toEqual({ expired: false });
  google.expire(token);
  expect(await identify(token)).toEqual({ expired: true });
});

test("a refusal that is not Google's does not make a token expired", async () => {
  const { google, identify } = await setUpIdentify();
  google.failNext('container', { status: 401, body: 'Sign in to the proxy' });
  expect(await failure(identify('ya29.unknown'))).toContain('container.googleapis.com answered 401');
  google.routes.clear();
  expect(await failure(identify('ya29.unknown'))).toContain('oauth2.googleapis.com answered 403');
});
