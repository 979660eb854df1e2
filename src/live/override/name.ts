import { byteOrder, isOverrideName, type SourceFile } from '../../terraform/config/files.ts';

export const OVERRIDE_MARKER = '# Written by tfauth, so that providers can renew their cluster tokens.';
export const OVERRIDE_ENDING = '_tfauth_override.tf';
const USUAL_NAME = `zzz${OVERRIDE_ENDING}`;

/** Checks the first line too, because a user's file may have the same name. */
export function isOurOverride({ name, text }: SourceFile): boolean {
  return name.endsWith(OVERRIDE_ENDING) && text.startsWith(OVERRIDE_MARKER);
}

/** A name that is not taken, and that is merged after every override of the user's. */
export function overrideName(usersFiles: readonly string[]): string {
  const last = usersFiles.filter(isOverrideName).sort(byteOrder).at(-1) ?? '';
  return byteOrder(last, USUAL_NAME) < 0 ? USUAL_NAME : `${last}${OVERRIDE_ENDING}`;
}
