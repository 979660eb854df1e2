/** An HCL string that stays text, whatever it holds. */
export function quote(text: string): string {
  return `"${escapeCharacters(text).replace(/[$%](?=\{)/g, unicodeEscape)}"`;
}

export function escapeCharacters(text: string): string {
  return text.replace(/["\\]/g, '\\$&').replace(/\p{Cc}/gu, unicodeEscape);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

/** The value of a quoted HCL string that has no interpolation. */
export function unquote(text: string): string {
  return text
    .slice(1, -1)
    .replace(
      /\\u([\da-fA-F]{4})|\\U(00[01][\da-fA-F]{5})|\\(.)|([$%])\4\{/g,
      (all, short, long, plain, sigil) => {
        if (sigil) return `${sigil}{`;
        if (plain) return ESCAPES[plain] ?? plain;
        const codePoint = Number.parseInt(short ?? long, 16);
        return codePoint > 0x10ffff ? all : String.fromCodePoint(codePoint);
      },
    );
}
