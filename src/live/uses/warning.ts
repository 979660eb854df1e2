import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { findTokenUses, type TokenUse } from './index.ts';
import { protectionOf } from './protection.ts';

const MAX_NAMED = 3;

/** Names the uses that nothing can renew, in one line. It never stops a run, which may end before the token does. */
export async function warnOfFixedUses(
  load: () => Promise<Configuration>,
  env: Environment,
  reporter: Reporter,
): Promise<void> {
  try {
    const line = fixedUsesLine(findTokenUses(await load(), env));
    if (line) reporter.warn(line);
  } catch (error) {
    reporter.debug(`cannot trace the uses of cloud tokens: ${messageOf(error)}`);
  }
}

export function fixedUsesLine(uses: readonly TokenUse[]): string | undefined {
  const fixed = new Set(
    uses.flatMap((use) => {
      const { kind, user } = protectionOf(use);
      const { file, line } = use.position ?? use.block;
      return kind === 'none' ? [`${use.address} (${user}, ${file}:${line})`] : [];
    }),
  );
  if (fixed.size === 0) return undefined;
  const rest =
    fixed.size > MAX_NAMED ? ` and ${fixed.size - MAX_NAMED} more, which \`tfauth doctor\` lists` : '';
  return `nothing can renew the cloud token in ${[...fixed].slice(0, MAX_NAMED).join(', ')}${rest}`;
}
