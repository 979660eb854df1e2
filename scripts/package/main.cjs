// The script inside a release's executable, which is Node itself. It starts the bundle that lies beside it.
const { existsSync } = require('node:fs');
const { createRequire } = require('node:module');
const { basename, delimiter, dirname, join, resolve } = require('node:path');

const bin = join(dirname(process.execPath), 'bin');
const { argv, argv0 } = process;
// The shims and the plugin call it as they would call Node, with a script of the package as its first argument.
const isAsNode = argv[2] !== undefined && dirname(argv[2]) === bin;
const script = isAsNode ? argv[2] : join(bin, 'tfauth.js');
if (!existsSync(script)) {
  console.error(
    `tfauth: ${script} is missing. Keep the unpacked folder together, and link to tfauth rather than copy it.`,
  );
  process.exit(1);
}

if (isAsNode) argv.splice(1, 1);
else argv[1] = startedAs();
createRequire(script)(script);

/** The path of the link that it was started through, which Node would give a script. */
function startedAs() {
  if (basename(argv0) !== argv0) return resolve(argv0);
  const paths = (process.env.PATH ?? '').split(delimiter).map((folder) => resolve(folder, argv0));
  return paths.find(existsSync) ?? process.execPath;
}
