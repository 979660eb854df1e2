import { availableParallelism, cpus } from 'node:os';
import { createLab } from '../../test/lab/lab.ts';
import { manyAliases, manyModules } from './growth.ts';
import { configurationMemory, logMemory, planMemory } from './memory.ts';
import { options, sections } from './options.ts';
import { bulkOutput } from './output.ts';
import { execPlan, helmPlan, plan } from './plans.ts';
import { eksUnits, mixedUnits, smallUnits, stackMemory } from './stacks.ts';
import { ownWork, passedThrough, plugin, release, token } from './start-up.ts';
import { kubectlCall } from './tools.ts';

const BENCHMARKS = {
  'pass-through': passedThrough,
  'own-work': ownWork,
  release,
  plan,
  'exec-plan': execPlan,
  'helm-plan': helmPlan,
  token,
  plugin,
  kubectl: kubectlCall,
  'eks-units': eksUnits,
  'small-units': smallUnits,
  'mixed-units': mixedUnits,
  'stack-memory': stackMemory,
  output: bulkOutput,
  modules: manyModules,
  aliases: manyAliases,
  'configuration-memory': configurationMemory,
  'plan-memory': planMemory,
  'log-memory': logMemory,
};

const unknown = sections.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(1);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0]?.model}\n`);
const printRow = (...cells: (string | undefined)[]) =>
  console.log(`| ${cells.filter((cell) => cell !== undefined).join(' | ')} |`);
const headings = ['Work', 'Measured', options.against, 'Goal, at most', 'Met', 'Basis'];
printRow(...headings);
printRow(...headings.map((heading) => heading && '---'));
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (sections.length > 0 && !sections.includes(name)) continue;
  const lab = createLab();
  try {
    for (const { work, figure, before = '', goal, isMet, basis } of await benchmark(lab)) {
      printRow(work, figure, options.against && before, goal, isMet ? 'yes' : 'no', basis);
    }
  } finally {
    await lab.close();
  }
}
