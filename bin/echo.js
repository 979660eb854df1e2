// Repeats its input and ignores a hang-up. It stands in for a shell in src/terraform/process/signals.ts.
process.on('SIGHUP', () => {}).stdin.pipe(process.stdout);
