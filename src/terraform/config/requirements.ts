import { entryOf, literalString } from '../hcl/syntax.ts';
import { type Configuration, callersOf } from './index.ts';
import type { Module } from './module.ts';

/** Terraform does not copy a module from such a source, so other root modules may load the same folder. */
const LOCAL_SOURCE = /^(\.{0,2}[/\\]|file:|[a-z]:[/\\])/i;

/** A provider's version constraint that an override can repeat without changing any root module's lock file. */
export function knownConstraint(
  module: Module,
  name: string,
  configuration: Configuration,
): string | undefined {
  const { root } = configuration;
  const belongsToThisRoot = () =>
    root.providerSource(name) === module.providerSource(name) &&
    callersOf(module, configuration).some(
      ({ call }) => !LOCAL_SOURCE.test(literalString(call.body.attribute('source')) ?? './'),
    );
  return constraintIn(module, name) ?? (belongsToThisRoot() ? constraintIn(root, name) : undefined);
}

function constraintIn(module: Module, name: string): string | undefined {
  const requirement = module.requirement(name);
  return literalString(entryOf(requirement, 'version') ?? requirement);
}
