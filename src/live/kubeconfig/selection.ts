/** HCL that reads kubeconfig files as client-go does, at the moment when Terraform configures the provider. */
import { bind, object, orNull } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';

/** Each is HCL. A name that is null or empty is not given. */
export interface Selectors {
  /** A list of paths. */
  readonly paths: string;
  readonly context: string | undefined;
  readonly cluster: string | undefined;
  readonly user: string | undefined;
}

/** The names under which the test of `selection` sees the selected entries. */
export const [USER, CLUSTER] = ['tfauth_user', 'tfauth_cluster'];

/**
 * HCL for the selected user's token and the selected cluster, under the names of a provider's arguments. It is an
 * error unless the files select a cluster and `test` holds.
 */
export function selection({ paths, context, cluster, user }: Selectors, test: string): string {
  const path = 'pathexpand(tfauth_path)';
  const file = orNull(`merge(yamldecode(file(${path})), { folder = dirname(${path}) })`);
  const current = '[for tfauth_file in tfauth_files : try(tfauth_file["current-context"], "")]...';
  const named = (kind: string, given: string | undefined) =>
    given ? `coalesce(${given}, try(tfauth_context.${kind}, ""))` : `tfauth_context.${kind}`;
  const bindings: [string, string][] = [
    ['tfauth_files', `[for tfauth_path in ${paths} : ${file}]`],
    ['tfauth_context', orNull(entry('context', `coalesce(${context ? `${context}, ` : ''}${current})`))],
    [USER, `try(${entry('user', named('user', user))}, {})`],
  ];
  const found = entry('cluster', named('cluster', cluster), '{ folder = tfauth_file.folder }');
  const result = `[for ${CLUSTER} in [${found}] : ${argumentsOf()} if ${test}][0]`;
  return bindings.reduceRight((body, [name, value]) => bind(name, value, body), result);
}

/** HCL: the user has no field but these. kubectl writes some that are empty. */
export function hasOnly(user: string, keys: readonly string[]): string {
  const isKnown = `contains(${JSON.stringify(keys)}, tfauth_key)`;
  const isBlank = `can(regex(${quote('^(null|""|[{][}]|\\[\\])$')}, jsonencode(tfauth_value)))`;
  return `(length([for tfauth_key, tfauth_value in ${user} : 1 if !${isKnown} && !${isBlank}]) == 0)`;
}

/** The first file to define a name wins. */
function entry(kind: string, name: string, more = '{}'): string {
  const inFile = `[for tfauth_entry in tfauth_file.${kind}s : merge(tfauth_entry.${kind}, ${more}) if tfauth_entry.name == ${name}]`;
  return `flatten([for tfauth_file in tfauth_files : try(${inFile}, [])])[0]`;
}

function argumentsOf(): string {
  const field = (key: string) => `${CLUSTER}[${quote(key)}]`;
  const path = field('certificate-authority');
  const absolute = `can(regex(${quote('^([/\\\\]|[A-Za-z]:)')}, ${path})) ? ${path} : join("/", [${CLUSTER}.folder, ${path}])`;
  return object([
    ['token', `try(coalesce(${USER}.token), "")`],
    ['host', `${CLUSTER}.server`],
    [
      'cluster_ca_certificate',
      `try(coalesce(base64decode(${field('certificate-authority-data')})), file(${absolute}), null)`,
    ],
    ['insecure', orNull(field('insecure-skip-tls-verify'))],
    ['tls_server_name', orNull(field('tls-server-name'))],
    ['proxy_url', orNull(field('proxy-url'))],
  ]);
}
