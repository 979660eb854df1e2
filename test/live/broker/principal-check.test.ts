import { expect, test } from 'vitest';
import { CLOUDS } from '../../../src/clouds/registry.ts';
import { PrincipalCheck } from '../../../src/live/broker/principal-check.ts';

test("opaque tokens are held back only on the cloud's word that the principal changed", async () => {
  const principalCheck = new PrincipalCheck(CLOUDS.gke, async (token) => {
    const [, id] = token.split(' ');
    if (id === 'unreachable') throw new Error('no answer');
    return id && { id, label: id };
  });
  for (const token of ['1 alice', '2 unreachable', '3', '4 alice']) await principalCheck.admit(token);
  await expect(principalCheck.admit('5 bob')).rejects.toThrow('changed from alice to bob');
});
