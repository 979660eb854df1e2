import { availableParallelism, cpus } from 'node:os';
import { createLab } from '../../test/lab/lab.ts';
import { manyAliases, manyModules } from './growth.ts';
import { configurationMemory, logMemory, planMemory } from './memory.ts';
import { bulkOutput } from './output.ts';
import { eksUnits, helmPlan, plan, smallUnits } from './plans.ts';
import { ownWork, passedThrough, plugin, release, token } from './start-up.ts';
import { kubectlCall } from './tools.ts';

const BENCHMARKS = {
  'pass-through': passedThrough,
  'own-work': ownWork,
  release,
  plan,
  'helm-plan': helmPlan,
  token,
  plugin,
  kubectl: kubectlCall,
  'eks-units': eksUnits,
  'small-units': smallUnits,
  output: bulkOutput,
  modules: manyModules,
  aliases: manyAliases,
  'configuration-memory': configurationMemory,
  'plan-memory': planMemory,
  'log-memory': logMemory,
};

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(1);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0]?.model}\n`);
console.log('| Work | Measured | Goal, at most | Met | Basis |\n|---|---|---|---|---|');
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const lab = createLab();
  try {
    for (const { work, figure, goal, isMet, basis } of await benchmark(lab)) {
      console.log(`| ${work} | ${figure} | ${goal} | ${isMet ? 'yes' : 'no'} | ${basis} |`);
    }
  } finally {
    await lab.close();
  }
}
