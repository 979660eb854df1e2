import * as z from 'zod/mini';
import { lazily } from '../../base/cached.ts';
import { parseJson } from '../../base/json.ts';
import { type PluginRequest, SECRETS_VARIABLE } from '../protocol.ts';

const schemas = lazily(() => {
  /** Terraform gives null for an absent value, and converts freely between strings, numbers and booleans. */
  const text = z.pipe(
    z.nullish(z.union([z.string(), z.number(), z.boolean()])),
    z.transform((value) => String(value ?? '') || undefined),
  );
  const values = z.record(z.string(), z.unknown());
  const cloud = z.enum(['eks', 'gke', 'aks']);

  const login = z.object({
    cloud,
    role: z.enum(['traced', 'default', 'other']),
    provider: z.string(),
    clusters: z.optional(z.array(z.object({ name: text, location: text, source: z.optional(values) }))),
    arguments: z.optional(values),
    /** Some arguments are in the plugin's environment. */
    secrets: z.optional(z.boolean()),
    /** Some are known only to the tfauth that wrote the override. */
    partial: z.optional(z.boolean()),
  });

  const spec = z.object({
    block: z.string(),
    /** The cloud to mint for when no token arrives. */
    cloud: z.nullish(cloud),
    name: text,
    host: text,
    ca: text,
    /** The block has a CA that is too long to hand over. */
    caOmitted: z.optional(z.boolean()),
    insecure: text,
    serverName: text,
    logins: z.array(login),
  });

  const secrets = z.object({ proxy: text, logins: z.optional(z.array(values)) });

  return { spec, secrets };
});

export type Spec = z.output<ReturnType<typeof schemas>['spec']>;
export type SpecSecrets = z.output<ReturnType<typeof schemas>['secrets']>;

export function readSpec({ spec, env }: PluginRequest): {
  spec: Spec | undefined;
  secrets: SpecSecrets | undefined;
} {
  return {
    spec: schemas().spec.safeParse(parseJson(Buffer.from(spec ?? '', 'base64').toString())).data,
    secrets: schemas().secrets.safeParse(parseJson(env[SECRETS_VARIABLE] ?? '')).data,
  };
}
