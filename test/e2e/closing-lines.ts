export const SAVED = 'tfauth: saved this run: ';
export const APPLY_WITH_TFAUTH =
  'tfauth: the saved plan holds a token that will expire, so apply it with tfauth';
/** All that a run says if it outlasts a token. */
export const ONLY_RENEWED = /^tfauth: saved this run: renewed a token (once|twice|\d+ times)\n$/;
/** With a short lifetime, a run that no gate holds may or may not outlast its token. */
export const AT_MOST_RENEWED = new RegExp(`^$|${ONLY_RENEWED.source}`);

export const isClosingLine = (line: string) =>
  /^tfauth: (saved this run: |.*, so apply \w+ with tfauth$)/.test(line);

/** How tfauth saved a run, by its last line. */
export function savedBy({ stderr }: { stderr: string }): string | undefined {
  const last = stderr.trimEnd().split('\n').at(-1);
  return last?.startsWith(SAVED) ? last.slice(SAVED.length) : undefined;
}
