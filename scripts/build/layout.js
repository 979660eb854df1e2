import { basename } from 'node:path';

/** The steps of the commonest commands, and the modules that each step imports. */
const STEPS = {
  main: ['cli/main'],
  plugin: ['live/plugin'],
  start: ['cli/dispatch', 'cli/split', 'live/leftovers', 'base/stdio'],
  wrap: ['cli/wrap'],
  guard: ['run/guarded', 'run/report', 'base/load-settings', 'base/reporter'],
  live: ['live/broker', 'terraform/hcl/tree-sitter'],
  token: ['cli/own-commands', 'cli/token-eks', 'clouds/eks/client'],
};
/** Whatever these steps need is loaded before any other's. */
const EARLY_STEPS = ['main', 'start'];

/**
 * Puts chunks that the same steps need into one file, because a file costs more to load than a small chunk.
 * Gives each file's chunks, entry points first.
 */
export function layOut({ outputs }) {
  const needs = Object.entries(STEPS).map(([step, modules]) => {
    return {
      step,
      chunks: closureOf(
        outputs,
        modules.map((module) => chunkOf(outputs, `src/${module}.ts`)),
      ),
    };
  });
  const files = new Map();
  for (const chunk of new Set([...needs.flatMap(({ chunks }) => [...chunks]), ...Object.keys(outputs)])) {
    const steps = needs.filter(({ chunks }) => chunks.has(chunk)).map(({ step }) => step);
    const file = `${(EARLY_STEPS.find((step) => steps.includes(step)) ?? steps.join('-')) || basename(chunk, '.js')}.js`;
    files.set(file, [...(files.get(file) ?? []), basename(chunk)]);
  }
  return files;
}

function chunkOf(outputs, module) {
  const chunk = Object.keys(outputs).find((name) => outputs[name].entryPoint === module);
  if (!chunk)
    throw new Error(`${module} is no longer behind an import(). Update STEPS in ${import.meta.url}.`);
  return chunk;
}

function closureOf(outputs, roots) {
  const chunks = new Set(roots);
  for (const chunk of chunks) {
    for (const { path, kind, external } of outputs[chunk].imports) {
      if (kind === 'import-statement' && !external) chunks.add(path);
    }
  }
  return chunks;
}
