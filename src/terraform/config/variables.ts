import { constantValue } from '../hcl/syntax.ts';
import type { Configuration } from './index.ts';

/** Whether a root variable is one that no plan keeps. */
export function isEphemeral(name: string, configuration: Configuration | undefined): boolean {
  const ephemeral = configuration?.root.block('variable', name)?.body.attribute('ephemeral');
  return Boolean(ephemeral && constantValue(ephemeral)?.value);
}
