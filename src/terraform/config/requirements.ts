import { entryOf, literalString } from '../hcl/syntax.ts';
import { type Configuration, callersOf } from './index.ts';
import type { Module } from './module.ts';

/** Terraform reads these from where they lie, or through a link, so other roots may load the same folder. */
const LOCAL_SOURCE = /^(\.{0,2}[/\\]|file:|[a-z]:[/\\])/i;

/** A version constraint that every root which loads this folder has already, so that no lock file gains it. */
export function knownConstraint(
  module: Module,
  name: string,
  configuration: Configuration,
): string | undefined {
  const { root } = configuration;
  const isRootsAlone = () =>
    root.providerSource(name) === module.providerSource(name) &&
    callersOf(module, configuration).some(
      ({ call }) => !LOCAL_SOURCE.test(literalString(call.body.attribute('source')) ?? './'),
    );
  return constraintIn(module, name) ?? (isRootsAlone() ? constraintIn(root, name) : undefined);
}

function constraintIn(module: Module, name: string): string | undefined {
  const requirement = module.requirement(name);
  return literalString(entryOf(requirement, 'version') ?? requirement);
}
