import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';

export interface Gate {
  /** Whether a run has come to the gate since it was last closed. */
  isReached(): boolean;
  open(): void;
  close(): void;
}

/** Installs `gate [NAME]`, a command that blocks a provisioner until the test lets it go on. */
export function installGates(folder: string, bin: string): (name?: string) => Gate {
  mkdirSync(folder);
  const script = `#!/bin/sh
gates=${quote(folder)}
gate="$gates/\${1:-gate}"
touch "$gate.reached"
until [ -e "$gate.open" ]; do
  [ -d "$gates" ] && kill -0 ${process.pid} || exit 1
  # Each look starts a process, and most gates are held for the seconds of an expiry.
  if [ $((looks += 1)) -le 10 ]; then sleep 0.2; else sleep 0.6; fi
done
`;
  writeFileSync(join(bin, 'gate'), script, { mode: 0o755 });

  return (name = 'gate') => {
    const reached = join(folder, `${name}.reached`);
    const opened = join(folder, `${name}.open`);
    return {
      isReached: () => existsSync(reached),
      open: () => writeFileSync(opened, ''),
      close() {
        for (const file of [opened, reached]) rmSync(file, { force: true });
      },
    };
  };
}
