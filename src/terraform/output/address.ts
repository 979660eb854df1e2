import type { Diagnostic } from './diagnostic.ts';

/** A name in any script. `\p{L}` is slow to compile, so this takes all but punctuation and box drawing. */
const NAME = String.raw`[\w\xaa\xb5\xba\xc0-\u1fff\u2071-\u218f\u2c00-\u2dff\u3005-\u{10ffff}\-]+`;
const KEY = String.raw`(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?`;
const MODULES = String.raw`(?:module\.${NAME}${KEY}\.)*`;

/** A resource instance's address, for a pattern with the `u` flag. Its key may hold any text. */
export const ADDRESS = String.raw`${MODULES}(?:data\.|ephemeral\.)?${NAME}\.${NAME}${KEY}`;

const PROVIDER = new RegExp(
  String.raw`^${MODULES}(?:provider\["(?:[^"]*/)?(${NAME})"\]|(?:data\.|ephemeral\.)?([^_.]+))`,
  'u',
);

/** The provider that an address belongs to by its name: `helm` for `module.a.helm_release.b`. */
export function providerOf(address: string): string | undefined {
  const [, configuration, prefix] = PROVIDER.exec(address) ?? [];
  return configuration ?? prefix;
}

/** As much of an address as a header such as `resource "a" "b"` tells. */
export function addressOfBlock(
  header: string | null | undefined,
): Pick<Diagnostic, 'address' | 'addressIsPartial'> {
  const [, kind, type, name] =
    /^(resource|data|ephemeral|provider) "([^"]+)"(?: "([^"]+)")?$/.exec(header ?? '') ?? [];
  if (kind === 'provider') return { address: `provider["${type}"]`, addressIsPartial: true };
  if (name === undefined) return { address: null };
  return { address: `${kind === 'resource' ? '' : `${kind}.`}${type}.${name}`, addressIsPartial: true };
}
