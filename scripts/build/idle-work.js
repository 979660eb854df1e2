import { readFileSync } from 'node:fs';

/** Tables that execa's dependencies build on loading, at a tenth of a passed-through command's cost. */
const REWRITES = [
  {
    file: /human-signals.build.src.main\.js$/,
    from: /=(?=getSignalsByNumber\(\))/g,
    to: '=/* @__PURE__ */',
  },
  { file: /figures.index\.js$/, from: /\{\.\.\.common,/g, to: '{__proto__: common,' },
];

/** An esbuild plugin that drops the table which is never read, and shares the one that was copied. */
export const withoutIdleWork = {
  name: 'without-idle-work',
  setup(build) {
    for (const { file, from, to } of REWRITES) {
      build.onLoad({ filter: file }, ({ path }) => ({
        contents: readFileSync(path, 'utf8').replace(from, to),
      }));
    }
  },
};
