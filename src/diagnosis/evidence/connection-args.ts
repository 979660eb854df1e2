import * as z from 'zod/mini';
import type { Connection } from '../../live/providers/connection.ts';
import { blockValues, object } from '../../terraform/hcl/build.ts';
import { entryOf, literalString } from '../../terraform/hcl/syntax.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import type { Place } from '../../terraform/query/root-scope.ts';

const text = z.pipe(
  z.nullish(z.union([z.string(), z.number(), z.boolean()])),
  z.transform((value) => String(value ?? '') || undefined),
);
const execSchema = z.object({
  api_version: text,
  command: z.string(),
  args: z.nullish(z.readonly(z.array(z.coerce.string()))),
  env: z.nullish(z.record(z.string(), text)),
});
const schema = z.object({
  host: text,
  cluster_ca_certificate: text,
  insecure: text,
  tls_server_name: text,
  proxy_url: text,
  token: text,
  client_certificate: text,
  client_key: text,
  password: text,
  config_path: text,
  config_paths: z.nullish(z.array(z.string())),
  config_context: text,
  config_context_auth_info: text,
  config_context_cluster: text,
  load_config_file: text,
  exec: z.nullish(execSchema),
});

export type Exec = z.output<typeof execSchema>;
export type Arguments = Partial<z.output<typeof schema>>;

/** A provider block's connection arguments, as Terraform evaluates them. */
export interface ConnectionArgs {
  readonly values: Arguments;
  /** Arguments that are written, but whose values could not be had. */
  readonly unknown: readonly string[];
  /** Arguments that are "", which for most providers hides the variable of the same meaning. */
  readonly empty?: readonly string[];
}

export async function connectionArgsOf(
  place: Place,
  connection: Connection,
  query: TerraformQuery,
): Promise<ConnectionArgs> {
  const values: Record<string, unknown> = {};
  const unknown: string[] = [];
  const empty: string[] = [];
  const { container } = connection;
  const read = async ([name, shape]: [string, z.ZodMiniType]) => {
    const written = connection.get(name)?.text ?? (name === 'exec' ? execText(connection) : undefined);
    if (container && 'kind' in container && literalString(entryOf(container, name)) === '') empty.push(name);
    if (written === undefined) return;
    const evaluated = await query.value(written, place);
    if (evaluated?.value === '') empty.push(name);
    const parsed = evaluated && shape.safeParse(evaluated.value);
    if (parsed?.success) values[name] = parsed.data;
    else unknown.push(name);
  };
  await Promise.all(Object.entries(schema.shape).map(read));
  return { values, unknown: unknown.sort(), empty };
}

function execText({ exec }: Connection): string | undefined {
  const lists = exec.map((block) =>
    blockValues(block, object(block.body.names.map((name) => [name, block.body.attribute(name)?.text]))),
  );
  return lists.length > 0 ? `flatten([${lists.join(', ')}, [null]])[0]` : undefined;
}
