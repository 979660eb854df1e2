import { basename } from 'node:path';

/** The steps of the commonest commands: the step that each follows, and the modules that it imports. */
const STEPS = {
  main: { modules: ['cli/main', 'live/plugin'] },
  tool: { after: 'main', modules: ['live/tools/shim'] },
  start: {
    after: 'main',
    modules: ['cli/dispatch', 'cli/split-arguments', 'live/override/leftovers', 'base/process/stdio'],
  },
  wrap: { after: 'start', modules: ['cli/terraform'] },
  guard: {
    after: 'wrap',
    modules: ['run/guarded', 'run/report/index', 'run/closing-lines', 'base/settings/load', 'base/reporter'],
  },
  live: {
    after: 'guard',
    modules: ['live/broker/server', 'live/uses/warning', 'run/host/guard', 'terraform/hcl/tree-sitter'],
  },
  token: { after: 'start', modules: ['cli/commands/index', 'cli/commands/token-eks', 'clouds/eks/client'] },
};

/**
 * Puts chunks that the same steps are the first to need into one file, because a file costs more to load than a
 * small chunk. Returns each file's chunks, entry points first.
 */
export function layOut({ outputs }) {
  const needs = Object.entries(STEPS).map(([step, { modules }]) => {
    const entries = modules.map((module) => chunkOf(outputs, `src/${module}.ts`));
    return { step, chunks: closureOf(outputs, entries) };
  });
  const files = new Map();
  for (const chunk of new Set([...needs.flatMap(({ chunks }) => [...chunks]), ...Object.keys(outputs)])) {
    const steps = needs.filter(({ chunks }) => chunks.has(chunk)).map(({ step }) => step);
    const first = steps.filter((step) => !steps.some((other) => follows(step, other)));
    const file = first.length > 0 ? `${first.join('-')}.js` : basename(chunk);
    files.set(file, [...(files.get(file) ?? []), basename(chunk)]);
  }
  return files;
}

function follows(step, other) {
  const { after } = STEPS[step];
  return after !== undefined && (after === other || follows(after, other));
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
