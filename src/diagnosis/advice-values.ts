import type { Diagnostic } from '../terraform/output/diagnostic.ts';

/** The names that advice is filled in with. Where one is unknown, advice shows a word in capitals. */
export interface AdviceValues {
  /** The program that the user types. */
  readonly tool?: string | undefined;
  readonly unit?: string | undefined;
  /** The failed run was tfauth's own, which has already said whether and how it can be repeated. */
  readonly wasGuarded?: boolean | undefined;
  /** The options before the subcommand, such as `-chdir=infra`. */
  readonly globalOptions?: readonly string[] | undefined;
  /** The run's `-var-file` options. A `-var` may be a secret, and is not repeated. */
  readonly variableOptions?: readonly string[] | undefined;
  /** The run's `-replace` options. */
  readonly replaceOptions?: readonly string[] | undefined;
  readonly hasVariablesOnLine?: boolean | undefined;
  /** The value of `-state`. */
  readonly stateFile?: string | undefined;
  /** The address, but only if it is complete, so that a command can use it. */
  readonly address?: string | undefined;
  readonly host?: string | undefined;
  readonly cluster?: string | undefined;
  /** The cloud's name for the identity, such as a role's ARN. */
  readonly principal?: string | undefined;
  /** The cluster's name for the identity. */
  readonly user?: string | undefined;
  readonly verb?: string | undefined;
  /** The resource as kubectl takes it, such as `deployments.apps`. */
  readonly resource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly release?: string | undefined;
  readonly plugin?: string | undefined;
  readonly lockId?: string | undefined;
  readonly lockHolder?: string | undefined;
  /** The error's summary and detail on one line. */
  readonly text: string;
}

const LABEL = '[a-z0-9][a-z0-9.-]*';
const DENIAL =
  /User "([^"]+)" cannot (\w+) resource "(\w[\w.-]*)(\/\w+)?" in API group "([\w.-]*)"(?: in the namespace "(\w[\w-]*)")?/;
const RELEASE = new RegExp(
  `release (?:"(${LABEL})"|(${LABEL})(?= in namespace))(?: in namespace "?(${LABEL}))?`,
);

/** What a diagnostic's own text establishes. */
export function adviceValuesIn(diagnostic: Diagnostic): AdviceValues {
  const text = `${diagnostic.summary} ${diagnostic.detail}`
    .replace(/\s+/g, ' ')
    .replaceAll('\\"', '"')
    .trim();
  const [, user, verb, kind, part = '', group, scope] = DENIAL.exec(text) ?? [];
  const [, quotedRelease, release, namespace] = RELEASE.exec(text) ?? [];
  return {
    text,
    unit: diagnostic.unit,
    address: diagnostic.addressIsPartial ? undefined : (diagnostic.address ?? undefined),
    host: /\b(?:Get|Post|Put|Patch|Delete) "?(https:\/\/[\w.:[\]-]*[\w\]])[/"]/.exec(text)?.[1],
    user: user ?? /\b[Uu]ser "([^"]+)"/.exec(text)?.[1],
    verb,
    resource: kind && `${kind}${group ? `.${group}` : ''}${part}`,
    namespace: kind ? scope : namespace,
    release: quotedRelease ?? release,
    plugin: /exec: executable (\S+) (?:not found|failed)|exec: "([^"]+)"|exec: fork\/exec (\S+):/
      .exec(text)
      ?.slice(1)
      .find(Boolean),
    lockId: /Lock Info: ID: (\w[\w-]*)/.exec(text)?.[1],
    lockHolder: /Lock Info: .{0,500}? Who: (\S+) Version:/.exec(text)?.[1],
  };
}
