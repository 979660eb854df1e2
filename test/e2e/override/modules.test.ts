import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { protect } from '../../live/protection/setup.ts';

const PROVIDER = `
variable "token" { default = "static" }
provider "kubernetes" {
  host  = "https://127.0.0.1:1"
  token = var.token
}`;
const requiring = (version = '') => `
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes"${version && `, version = "${version}"`} }
  }
}`;
const calling = (name: string, more = '') => `module "${name}" {\nsource = "../${name}"\n${more}\n}\n`;

test.for(['current', ...repeats('tofu', 'older')])(
  "another root's lock file is the same while a shared module has the override: %s",
  async (toolset, { lab }) => {
    const modules = { pinned: requiring('>= 2.1, < 9') + PROVIDER, free: requiring() + PROVIDER };
    const root = calling('pinned') + calling('free');
    const files = { 'main.tf': root, '../pinned/main.tf': modules.pinned, '../free/main.tf': modules.free };
    const project = await lab.project({ toolset, files });
    const control = project.read('.terraform.lock.hcl');
    expect(control).toMatch(/constraints = ">= 2.1.0, < 9.0.0"/);

    // A run holds the override too briefly to be caught, so its text is put there for good.
    for (const [name, text] of Object.entries(modules)) {
      const override = (await protect({ 'main.tf': calling(name), [`${name}/main.tf`]: text })).text;
      expect(override).toContain('exec');
      project.write(`../${name}/zzz_tfauth_override.tf`, override);
    }
    rmSync(project.path('.terraform.lock.hcl'));
    await succeed(project.terraform('init'));
    expect(project.read('.terraform.lock.hcl')).toBe(control);

    const { diagnostics } = JSON.parse((await succeed(project.terraform('validate -json'))).stdout);
    const empty = diagnostics.filter(({ summary }) => /empty provider/i.test(summary));
    expect(empty.map(({ range }) => range.filename)).toEqual(['../free/main.tf']);
  },
);

test.for(['current', ...repeats('tofu', 'older', '0.13')])(
  'passing a provider that no required_providers names gains no warning: %s',
  async (toolset, { lab }) => {
    const project = await lab.project({
      toolset,
      files: {
        'main.tf': `${PROVIDER}\n${calling('app', 'providers = { kubernetes = kubernetes }')}`,
        '../app/main.tf': requiring(),
      },
    });
    const control = await succeed(project.terraform('plan'));
    expect(control.output).not.toContain('Warning');

    const result = await succeed(project.tfauth('--verbose plan'));
    expect(result.stderr).toContain(': live,');
    expect(result.stdout).toBe(control.stdout);
  },
);
