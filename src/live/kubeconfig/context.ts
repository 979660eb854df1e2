import type { Environment } from '../../base/environment.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Protection } from '../protection/decide.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import type { KubeconfigCluster } from './private.ts';

/** What the decisions on kubeconfigs are made from. */
export interface KubeconfigContext {
  readonly env: Environment;
  readonly configuration: Configuration;
  /** The root module's folder. */
  readonly folder: string;
  /** The clusters that have `kubeconfig: true` in the settings file. */
  readonly clusters: readonly KubeconfigCluster[];
  /** Terraform's values for some paths in the root module, by their expressions. */
  readonly evaluated?: ReadonlyMap<string, string>;
  /** What the state holds of the resources that write a kubeconfig, as text. */
  readonly stored?: string;
  /** Where the run keeps a private file of this name. */
  privatePath(name: string): string;
}

/** A run that gets by on a kubeconfig's fixed token is not stopped by `--strict`, and no retry would change that token. */
export const UNRENEWED = { kind: 'none', isTolerated: true } as const;

export function unrenewed(block: KubernetesBlock, obstacle: string): Protection {
  return { block, ...UNRENEWED, reason: `its token is in a kubeconfig, and ${obstacle}` };
}

export function liveReason(isFromOutside: boolean): string {
  const reason = "an exec plugin renews a cloud's token in its kubeconfig";
  return isFromOutside ? `${reason}, for the same principal or an entry of .tfauth.yaml` : reason;
}
