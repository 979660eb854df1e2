import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { settingsSchema } from '../../../src/base/settings/schema.ts';

// `npm run schema` writes the file again.
test('the published JSON Schema is the one that the zod schema gives', async () => {
  const schema = { title: '.tfauth.yaml', ...z.toJSONSchema(settingsSchema, { target: 'draft-7' }) };
  expect(schema.properties.retries).toMatchObject({ type: 'integer', minimum: 0 });
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot(
    '../../../docs/tfauth.schema.json',
  );
});
