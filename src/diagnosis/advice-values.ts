import type { Environment } from '../base/environment.ts';
import type { CloudName, ClusterDescription } from '../clouds/cloud.ts';
import type { Remedy } from '../clouds/login.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { type Cause, classifyText, MISSING_KUBECONFIG, quotedOutput } from './causes.ts';
import { clustersNamedIn, onlyCloud } from './cloud-names.ts';
import type { Grant } from './history.ts';

/** The names that advice is filled in with. Where one is unknown, advice shows a word in capitals. */
export interface AdviceValues {
  /** The program that the user types. */
  readonly tool?: string | undefined;
  readonly unit?: string | undefined;
  /** The failed run was tfauth's own, which has already said whether and how it can be repeated. */
  readonly wasGuarded?: boolean | undefined;
  readonly isDestroy?: boolean | undefined;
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
  readonly cloud?: CloudName | undefined;
  readonly cluster?: string | undefined;
  /** The cloud's whole name for the cluster. */
  readonly clusterId?: string | undefined;
  readonly region?: string | undefined;
  readonly entra?: ClusterDescription['entra'];
  /** The cloud's name for the identity, such as a role's ARN. */
  readonly principal?: string | undefined;
  /** The principal's ARN with its path. */
  readonly wholeArn?: string | undefined;
  /** The EKS cluster knows the principal, and not by an access entry. */
  readonly isInAwsAuth?: boolean | undefined;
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
  readonly kubeconfig?: string | undefined;
  /** Terraform's environment, which shows the pipeline. A log has none. */
  readonly env?: Environment | undefined;
  /** The remedy for the login in use, where its cloud has said that it ended. */
  readonly remedy?: readonly Remedy[] | undefined;
  /** Another error of the same run tells of an ended login. */
  readonly hasLoginEnded?: boolean | undefined;
  /** What the run destroyed that may have given this identity its access. */
  readonly removedGrants?: readonly Grant[] | undefined;
  /** What the run changed in place that lists who has access. */
  readonly changedGrants?: readonly Grant[] | undefined;
  /** An operation that took longer than a token lives, with its time as Terraform printed it. */
  readonly slowStep?: { readonly address: string; readonly elapsed: string } | undefined;
  /** For a failed provisioner or `external` program, the cause that its output suggests. */
  readonly quotedCause?: Cause | undefined;
  /** The error's summary and detail on one line, or the output that it quotes. */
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
  const whole = `${diagnostic.summary} ${diagnostic.detail}`.replace(/\s+/g, ' ');
  const output = quotedOutput(diagnostic);
  const text = (output ?? whole).replaceAll('\\"', '"').trim();
  const server = /--(?:server|kube-apiserver)[ =]["']?(https:\/\/[\w.:[\]-]*[\w\]])/.exec(whole)?.[1];
  const [, user, verb, kind, part = '', group, scope] = DENIAL.exec(text) ?? [];
  const [, quotedRelease, release, namespace] = RELEASE.exec(text) ?? [];
  return {
    text,
    unit: diagnostic.unit,
    address: diagnostic.addressIsPartial ? undefined : (diagnostic.address ?? undefined),
    host: /\b(?:Get|Post|Put|Patch|Delete) "?(https:\/\/[\w.:[\]-]*[\w\]])[/"]/.exec(text)?.[1] ?? server,
    cloud: onlyCloud(clustersNamedIn(`${text} ${server}`)),
    kubeconfig: MISSING_KUBECONFIG.exec(text)?.slice(1).find(Boolean),
    quotedCause: output === undefined ? undefined : classifyText(output),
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
