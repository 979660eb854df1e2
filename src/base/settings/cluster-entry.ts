import type * as z from 'zod/mini';
import type { CLUSTER_SCHEMAS } from './schema.ts';

/** One item of `clusters` in `.tfauth.yaml`. The schema is imported as a type, so zod is not loaded. */
export type ClusterEntry = EksEntry | GkeEntry | AksEntry;
export type EksEntry = Readonly<z.infer<typeof CLUSTER_SCHEMAS.eks>>;
export type GkeEntry = Readonly<z.infer<typeof CLUSTER_SCHEMAS.gke>>;
export type AksEntry = Readonly<z.infer<typeof CLUSTER_SCHEMAS.aks>>;
