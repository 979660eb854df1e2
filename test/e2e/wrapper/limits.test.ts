import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { wrapped } from './setup.ts';

test('a 30 MiB file is protected, and past a limit the run is that of plain Terraform', async ({ lab }) => {
  const project = await wrapped(lab);
  const provider = project.read('provider.tf');
  const plain = await succeed(project.terraform('plan'));

  project.write('provider.tf', `${provider}locals {\n  large = "${'x'.repeat(30 * 1024 * 1024)}"\n}\n`);
  const inside = await project.tfauth('--strict --verbose plan');
  expect(inside).toMatchObject({ exitCode: 0, stdout: plain.stdout });
  expect(inside.stderr).toContain('live, as an exec plugin renews its token');

  project.write('provider.tf', provider.replace('var.host', `(\n${'# padding\n'.repeat(60_000)}var.host)`));
  expect(await project.tfauth('plan')).toMatchObject({
    exitCode: 0,
    stdout: plain.stdout,
    stderr:
      'tfauth: an expression in provider.tf is larger than 512 KiB. Running without live credentials.\n',
  });
});
