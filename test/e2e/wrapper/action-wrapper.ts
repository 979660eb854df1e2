import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findProgram } from '../../../src/terraform/process/binary.ts';
import type { Lab, Project } from '../../lab/index.ts';

const PRODUCTS = { terraform: 'Terraform', tofu: 'OpenTofu' };

/**
 * Behaves as the wrappers of hashicorp/setup-terraform and opentofu/setup-opentofu do: the program gets a stdin that
 * never ends and no signal, its output becomes the step's, and its exit code 2 becomes 0.
 */
const script = (name: keyof typeof PRODUCTS) => `#!/usr/bin/env node
const program = process.env.${name.toUpperCase()}_CLI_PATH + '/${name}-bin';
const child = require('node:child_process').spawn(program, process.argv.slice(2));
const outputs = { stdout: '', stderr: '' };
for (const stream of Object.keys(outputs))
  child[stream].on('data', (chunk) => {
    outputs[stream] += chunk;
    process[stream].write(chunk);
  });
child.on('close', (exitcode) => {
  for (const [key, value] of Object.entries({ ...outputs, exitcode })) {
    const end = 'ghadelimiter_' + require('node:crypto').randomUUID();
    if (!process.env.GITHUB_OUTPUT) console.log('\\n::set-output name=' + key + '::' + encodeURIComponent(value));
    else require('node:fs').appendFileSync(process.env.GITHUB_OUTPUT, [key + '<<' + end, value, end, ''].join('\\n'));
  }
  if (exitcode === 0 || exitcode === 2) return;
  console.log('::error::${PRODUCTS[name]} exited with code ' + exitcode + '.');
  process.exitCode = 1;
});
`;

/** Puts the wrapper in front of the project's program, as the action does. */
export function installActionWrapper(lab: Lab, project: Project, name: keyof typeof PRODUCTS = 'terraform') {
  const folder = lab.folder();
  const file = join(folder, 'outputs');
  symlinkSync(findProgram(name, project.env), join(folder, `${name}-bin`));
  writeFileSync(join(folder, name), script(name), { mode: 0o755 });
  writeFileSync(file, '');
  Object.assign(project.env, {
    PATH: folder + delimiter + project.env.PATH,
    [`${name.toUpperCase()}_CLI_PATH`]: folder,
    GITHUB_OUTPUT: file,
  });
  return {
    path: join(folder, name),
    /** Ends a step: all that was written, and the outputs as the runner reads them, where the last value wins. */
    endStep() {
      const text = readFileSync(file, 'utf8');
      writeFileSync(file, '');
      const entries = [...text.matchAll(/^(\w+)<<(\S+)\n(.*?)\n\2\n/gms)];
      return { text, outputs: Object.fromEntries(entries.map(([, key, , value]) => [key, value])) };
    },
  };
}
