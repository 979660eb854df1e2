/** A reader that goes away, as `head` does, must not end tfauth while Terraform is running. */
export function survivePipeErrors(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
}

/** Resolves when all that was written has left this process. */
export async function flushed(): Promise<void> {
  const busy = [process.stdout, process.stderr].filter(
    (stream) => stream.writableLength > 0 && !stream.destroyed,
  );
  await Promise.all(busy.map((stream) => new Promise((resolve) => stream.write('', resolve))));
}
