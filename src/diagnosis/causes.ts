import { cached } from '../base/cached.ts';
import { ALL_CLOUDS } from '../clouds/registry.ts';
import { providerOf } from '../terraform/output/address.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { ENDED_LOGIN } from './ended-logins.ts';

export const CAUSES = [
  'kubernetes-unauthorized',
  'kubernetes-anonymous',
  'kubernetes-forbidden',
  'cluster-unconfigured',
  'cluster-unreachable',
  'aws-auth-missing',
  'aws-auth-exists',
  'helm-release-stuck',
  'helm-name-in-use',
  'exec-plugin',
  'cloud-credentials-expired',
  'state-not-saved',
  'state-locked',
  'plan-stale',
  'other-unauthorized',
  'other',
] as const;

export type Cause = (typeof CAUSES)[number];

/** The kind of provider that raised an error, which is `unknown` when the error has no address. */
type ErrorSource = 'kubernetes' | 'cloud' | 'unrelated' | 'unknown';

interface Row {
  readonly cause: Cause;
  readonly text: RegExp;
  /** The row applies only to errors from these sources. */
  readonly from?: readonly ErrorSource[];
  /** The row does not apply if this matches anywhere in the diagnostic. */
  readonly unless?: RegExp;
}

const KUBERNETES_PROVIDER = /^(?:kubernetes(?:-alpha)?|helm|kubectl|kustomization|k8s)$/;
const CLOUD_PROVIDER = /^(?:aws|awscc|google(?:-beta)?|azurerm|azuread|azapi|terraform)$/;

/** A Kubernetes provider also passes on what chart repositories, registries and webhooks answered. */
const THIRD_PARTY =
  /(?:download|locat(?:e|ing)|load(?:ing)?|pull(?:ing)?) (?:the )?(?:chart|image)|chart repository|OCI registry|oci:\/\/|failed to (?:authorize|fetch (?:https?:|oauth|anonymous))|index\.yaml|calling webhook|(?:admission|conversion) webhook|ImagePull|chart dependenc|could not download/i;
/** The cluster answered, and told of a connection that failed inside it. */
const FAILED_INSIDE_CLUSTER = new RegExp(
  String.raw`${THIRD_PARTY.source}|probe (?:failed|errored)|trying to reach service|\(Pod\): `,
  'i',
);
const UNAUTHORIZED = /(?:^|(?<!\b40[13]): )Unauthorized(?![\w-])/;
const NO_ANSWER =
  /dial tcp|i\/o timeout|no such host|TLS handshake timeout|Client\.Timeout exceeded|x509: |(?<![\w.-])tls: [a-z]+ [a-z]|proxyconnect|connection (?:refused|reset by peer)|client connection lost|": (?:EOF|context deadline exceeded)/;

export const MISSING_KUBECONFIG =
  /(?:initiali[sz]e config|load Kubernetes client config|cluster unreachable|kubernetes config\w*|^error): (?:stat|open|CreateFile) (.{1,500}?): (?:no such file|The system cannot find)|'config_paths?' refers to an invalid path: "([^"]+)"/i;
export const CA_IS_NOT_PEM = /unable to load root certificates|cluster_ca_certificate'? is not a valid PEM/;
export const CERTIFICATE_IS_NOT_PEM =
  /tls: failed to find (?:any |certificate )?PEM .{0,60}in (?:certificate|key) input|tls: found a certificate rather than a key|client_(?:certificate|key)'? is not a valid PEM/;
export const LOCAL_ACCOUNTS_ARE_OFF = /static credential is not allowed|set to disable local accounts/;

/** These errors quote the output of the user's own program, which may say anything. */
const PROGRAM_FAILED =
  /^(?:\S+ provisioner error|Error running command|External Program Execution Failed|failed to execute ")/;
/** What comes before the output. The command, which is quoted first, is no part of it. */
const BEFORE_OUTPUT = /^.*?(?:\. Output:|Error Message:)|^failed to execute "[^"]*":/;

/** How kubectl and helm word a 401 that they pass on bare. Any other program's "Unauthorized" may be any server's. */
const TOOL_WAS_REFUSED =
  /Error from server \(Unauthorized\)|(?:\berror: (?:failed to create|unable to)|\berror when|\b(?:INSTALLATION|UPGRADE) FAILED:) .{0,300}?(?<!\b40[13]): Unauthorized\b/;

/** The first row that matches wins. A new wording is a new row. */
const ROWS: readonly Row[] = [
  {
    cause: 'state-not-saved',
    text: /^(?:Failed to (?:save|persist|serialize|write) (?:the )?state|Error (?:saving|writing|uploading) (?:the )?state)/i,
  },
  {
    cause: 'state-locked',
    text: /^(?:Error (?:(?:acquiring|releasing) the state lock|(?:un)?locking (?:\w+ )?state)|Failed to (?:un)?lock state)/i,
  },
  { cause: 'plan-stale', text: /^Saved plan (?:is stale|does not match the given state)/ },
  {
    cause: 'other',
    text: /^(?:Invalid value for|(?:Resource|Module output value) (?:pre|post)condition failed|(?:Test|Check block) assertion failed)/,
  },

  { cause: 'cloud-credentials-expired', text: ENDED_LOGIN },
  { cause: 'cloud-credentials-expired', text: /\binvalid_grant\b/, from: ['cloud', 'unknown'] },
  {
    cause: 'exec-plugin',
    text: /getting credentials: (?:exec|decoding stdout)|exec plugin(?::| is configured| didn't return| cannot support)|no Auth Provider found for name|(?:gcp|azure) auth plugin has been removed/,
  },

  { cause: 'kubernetes-anonymous', text: /User \\?"system:anonymous\\?" cannot|Please enter Username/ },
  {
    cause: 'kubernetes-forbidden',
    text: /forbidden: User \\?"[^"]*" cannot|is attempting to grant RBAC permissions not currently held/,
  },
  {
    cause: 'aws-auth-missing',
    text: /configmaps? \\?"(?:kube-system\/)?aws-auth\\?" (?:does not exist|not found)/i,
  },
  { cause: 'aws-auth-exists', text: /configmaps? \\?"aws-auth\\?" already exists/i },
  { cause: 'helm-release-stuck', text: /another operation \(install\/upgrade\/rollback\) is in progress/ },
  { cause: 'helm-name-in-use', text: /cannot re-?use a name that is still in use/ },

  {
    cause: 'kubernetes-unauthorized',
    text: /the server has asked for the client to provide credentials|You must be logged in to the server|are not accepted by the API server/,
    unless: THIRD_PARTY,
  },
  {
    cause: 'kubernetes-unauthorized',
    text: /(?:[Kk]ubernetes (?:cluster unreachable|rest client)|failed to query with labels|GroupVersionResource|RESTMapper|API group resources).{0,200}: Unauthorized\b/,
    unless: THIRD_PARTY,
  },
  { cause: 'kubernetes-unauthorized', text: UNAUTHORIZED, from: ['kubernetes'], unless: THIRD_PARTY },
  // Before 0.15, many errors name no resource.
  { cause: 'kubernetes-unauthorized', text: /^Unauthorized$/, from: ['unknown'] },
  {
    cause: 'kubernetes-unauthorized',
    text: /^Failed to (?:create|read|update|delete) (?:config ?map|cron ?job|daemon ?set|deployment|ingress|job|namespace|pod|secret|service|stateful ?set|(?:cluster ?)?role).{0,200}: Unauthorized$/i,
    from: ['unknown'],
  },

  {
    cause: 'cluster-unconfigured',
    text: /http:\/\/localhost(?::80|:8080)?\/(?:apis?|version|openapi)\b|connection to the server localhost:8080 was refused/,
    from: ['kubernetes', 'unknown'],
  },
  {
    cause: 'cluster-unconfigured',
    text: /invalid configuration: (?:no configuration has been provided|no server found for cluster|default cluster has no server|\[?context was not found)|client: no client config/,
  },
  { cause: 'cluster-unconfigured', text: /\bcontext "[^"]*" does not exist/, from: ['kubernetes'] },
  { cause: 'cluster-unconfigured', text: MISSING_KUBECONFIG, from: ['kubernetes', 'unknown'] },
  ...[CA_IS_NOT_PEM, CERTIFICATE_IS_NOT_PEM].map(
    (text): Row => ({
      cause: 'cluster-unconfigured',
      text,
      from: ['kubernetes', 'unknown'],
      unless: THIRD_PARTY,
    }),
  ),
  { cause: 'cluster-unreachable', text: NO_ANSWER, from: ['kubernetes'], unless: FAILED_INSIDE_CLUSTER },
  {
    cause: 'cluster-unreachable',
    text: new RegExp(
      String.raw`(?:[Kk]ubernetes (?:cluster unreachable|rest client)|/api/v1/(?:namespaces|nodes)|/apis/[\w.]+/v\d).{0,500}(?:${NO_ANSWER.source})`,
    ),
    unless: FAILED_INSIDE_CLUSTER,
  },
];

const REFUSAL =
  /unauthori[sz]ed|unauthenticated|not authorized|AccessDenied|AuthorizationFailed|InvalidClientTokenId|\b403 Forbidden|(?:status ?(?:code)?|error|HTTP)[:= ]+40[13]\b/i;

const causes = new WeakMap<Diagnostic, Cause>();

export function classify(error: Diagnostic): Cause {
  return cached(causes, error, () => causeOf(error));
}

function causeOf(error: Diagnostic): Cause {
  const output = quotedOutput(error);
  // Whatever else a program printed, its failure must never look like one that a retry can mend.
  if (output !== undefined) return ENDED_LOGIN.test(output) ? 'cloud-credentials-expired' : 'other';
  const whole = wholeText(error);
  const cause = firstRow(error.summary, whole, sourceOf(error.address))?.cause;
  return (
    cause ?? (REFUSAL.test(whole) || LOCAL_ACCOUNTS_ARE_OFF.test(whole) ? 'other-unauthorized' : 'other')
  );
}

/** The cause that a program's or a library's message suggests. */
export function classifyText(text: string): Cause {
  const isRefused = TOOL_WAS_REFUSED.test(text) && !THIRD_PARTY.test(text);
  return firstRow(text, text, 'unknown')?.cause ?? (isRefused ? 'kubernetes-unauthorized' : 'other');
}

/** What a failed provisioner or `external` program printed, on one line. Undefined for any other error. */
export function quotedOutput(error: Diagnostic): string | undefined {
  if (!PROGRAM_FAILED.test(error.summary)) return undefined;
  const whole = wholeText(error);
  return whole.slice(BEFORE_OUTPUT.exec(whole)?.[0].length ?? 0).trim();
}

/** Whether a provider's cluster has a part in the error. */
export function isAboutCluster(error: Diagnostic): boolean {
  return /^(?:kubernetes|cluster|aws-auth|helm|exec)-/.test(classify(error));
}

/** Whether the error tells of an ended login, even if its cause is another, such as a state that was not saved. */
export function tellsOfEndedLogin(error: Diagnostic): boolean {
  const cause = classify(error);
  const isOfBackend = cause.startsWith('state-');
  return isOfBackend
    ? ENDED_LOGIN.test(wholeText(error)) || /\binvalid_grant\b/.test(error.detail)
    : cause === 'cloud-credentials-expired';
}

function wholeText({ summary, detail }: Diagnostic): string {
  return `${summary.replace(/:$/, '')}: ${detail}`.replace(/\s+/g, ' ');
}

/** The summary is matched first, since in a pasted log the detail may run on into someone's prose. */
function firstRow(summary: string, whole: string, source: ErrorSource): Row | undefined {
  const rows = ROWS.filter((row) => row.from?.includes(source) ?? true);
  const firstIn = (part: string) => rows.find(({ text, unless }) => text.test(part) && !unless?.test(whole));
  return firstIn(summary) ?? firstIn(whole);
}

export function sourceOf(address: string | null): ErrorSource {
  if (address === null) return 'unknown';
  const provider = providerOf(address) ?? '';
  if (KUBERNETES_PROVIDER.test(provider)) return 'kubernetes';
  return CLOUD_PROVIDER.test(provider) ? 'cloud' : 'unrelated';
}

const CLUSTER_SOURCE = new RegExp(
  String.raw`(?:^|\.)data\.(?:${ALL_CLOUDS.flatMap(({ clusterTypes }) => clusterTypes).join('|')})\.`,
);

export function isClusterSource(address: string): boolean {
  return CLUSTER_SOURCE.test(address);
}

/** A data source found no cluster. A run reports that only if the cluster's objects are in state. */
export function isMissingCluster({ address, summary, detail }: Diagnostic): boolean {
  const notFound = /couldn't find resource|No cluster found|not ?found/i;
  return isClusterSource(address ?? '') && notFound.test(`${summary} ${detail}`);
}
