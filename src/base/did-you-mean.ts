/** A sentence that names the word that was probably meant, or nothing. It starts with a space. */
export function didYouMean(typed: string, words: readonly string[]): string {
  const meant = closestWord(typed, words);
  return meant ? ` Did you mean ${meant}?` : '';
}

/** The word that was mistyped or cut short. Case, dashes and underscores do not count. */
export function closestWord(typed: string, words: readonly string[]): string | undefined {
  const given = lettersOf(typed);
  const matches = words.flatMap((word) => {
    const real = lettersOf(word);
    const allowed = real.length < 9 ? 1 : 2;
    const typos = Math.abs(given.length - real.length) > allowed ? Infinity : typosBetween(given, real);
    if (typos <= allowed) return [{ word, rank: typos }];
    const isCutShort = given.length > 4 && given.length < real.length && real.startsWith(given.slice(0, -1));
    return isCutShort ? [{ word, rank: real.startsWith(given) ? 3 : 4 }] : [];
  });
  return matches.sort((a, b) => a.rank - b.rank)[0]?.word;
}

function lettersOf(text: string): string {
  return text.toLowerCase().replace(/[-_]/g, '');
}

/** How many letters were added, dropped, changed or swapped with the next, counted as far as three. */
function typosBetween(typed: string, real: string, left = 3): number {
  if (typed === real) return 0;
  if (left === 1) return 1;
  let at = 0;
  while (typed[at] === real[at]) at++;
  const [a, b] = [typed.slice(at), real.slice(at)];
  const edits = [
    a.slice(1),
    b.charAt(0) + a,
    b.charAt(0) + a.slice(1),
    a.charAt(1) + a.charAt(0) + a.slice(2),
  ];
  return 1 + Math.min(...edits.map((edited) => typosBetween(edited, b, left - 1)));
}
