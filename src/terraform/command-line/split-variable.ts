const PART =
  /'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|\\(?<escaped>.)|(?<space>[ \t\r\n]+)|(?<end>[;&|<>].*)|`[^`]*`|\$\([^)]*\)|[^'"\\`()]/gsy;

/**
 * The words of a `TF_CLI_ARGS` variable, or undefined when Terraform rejects it. Terraform is not quite a
 * shell: a backslash escapes anything between double quotes, and an operator ends the text.
 */
export function splitVariable(text = ''): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  let read = 0;
  for (const { 0: part, groups = {} } of text.matchAll(PART)) {
    read += part.length;
    if (groups.space ?? groups.end) {
      // In `2>file`, the number is not a word.
      if (word !== undefined && !(part.startsWith('>') && /^\d/.test(word))) words.push(word);
      word = undefined;
    } else {
      word =
        (word ?? '') + (groups.single ?? groups.double?.replace(/\\(.)/gs, '$1') ?? groups.escaped ?? part);
    }
  }
  if (read < text.length) return undefined;
  return word === undefined ? words : [...words, word];
}
