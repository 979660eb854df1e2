import { expect, test } from 'vitest';
import { gke } from '../../../src/clouds/gke/index.ts';
import { setUp } from './setup.ts';

test("recognises Google's access tokens only", () => {
  const tokens = ['ya29.c.abc', 'ya29abc', 'k8s-aws-v1.ya29.', 'eyJhbGciOi.e30.c2ln'];
  expect(tokens.filter((token) => new RegExp(gke.tokenPattern).test(token))).toEqual(['ya29.c.abc']);
});

test('a settings entry pins the identity when it names one', async () => {
  const { google, request, write } = await setUp();
  const base = google.serviceAccount('base');
  const { email } = google.serviceAccount('deploy', [base.email]);
  const place = { cloud: 'gke', name: 'prod', location: 'europe-west1', project: 'shop' };
  expect(gke.pin(place)).toEqual({
    arguments: { project: 'shop' },
    cluster: { name: 'prod', location: 'europe-west1' },
    choosesPrincipal: false,
  });
  const pin = gke.pin({
    ...place,
    credentialsFile: write('key.json', base.key),
    impersonateServiceAccount: email,
  });
  expect(pin.choosesPrincipal).toBe(true);
  const { token } = await (await gke.load()).mint(request(pin.arguments));
  expect(await google.authenticator(token)).toMatchObject({ user: email });
});
