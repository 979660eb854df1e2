import { readFileSync } from 'node:fs';

/** execa's dependencies build two tables on loading, which is a tenth of a passed-through command's cost. */
const REWRITES = [
  // This table is never read, so esbuild may drop it.
  { file: /human-signals.build.src.main\.js$/, from: /=(?=getSignalsByNumber\(\))/g, to: '=/* @__PURE__ */' },
  // This table is copied twice, and can be inherited instead.
  { file: /figures.index\.js$/, from: /\{\.\.\.common,/g, to: '{__proto__: common,' },
];

/** An esbuild plugin that applies the rewrites, and fails the build if an upgrade has left one with no match. */
export const withoutIdleWork = {
  name: 'without-idle-work',
  setup(build) {
    const unused = new Set(REWRITES);
    for (const rewrite of REWRITES) {
      build.onLoad({ filter: rewrite.file }, ({ path }) => {
        const source = readFileSync(path, 'utf8');
        const contents = source.replace(rewrite.from, rewrite.to);
        if (contents !== source) unused.delete(rewrite);
        return { contents };
      });
    }
    build.onEnd(() => ({
      errors: [...unused].map(({ file, from }) => ({
        text: `${from} no longer matches in ${file}. Update REWRITES in ${import.meta.url}.`,
      })),
    }));
  },
};
