/** One item of `clusters` in `.tfauth.yaml`. */
export type ClusterEntry = EksEntry | GkeEntry | AksEntry;

interface Entry {
  readonly name?: string | undefined;
  readonly host?: string | undefined;
  readonly tokenEnv?: string | undefined;
  readonly kubeconfig?: boolean | undefined;
  /** A PEM file, for a kubeconfig whose CA the cloud cannot be asked for. */
  readonly caFile?: string | undefined;
}

export interface EksEntry extends Entry {
  readonly cloud: 'eks';
  readonly region?: string | undefined;
  readonly profile?: string | undefined;
  readonly roleArn?: string | undefined;
  readonly sessionName?: string | undefined;
  readonly externalId?: string | undefined;
}

export interface GkeEntry extends Entry {
  readonly cloud: 'gke';
  readonly project?: string | undefined;
  readonly location?: string | undefined;
  readonly credentialsFile?: string | undefined;
  readonly impersonateServiceAccount?: string | undefined;
}

export interface AksEntry extends Entry {
  readonly cloud: 'aks';
  readonly subscriptionId?: string | undefined;
  readonly resourceGroup?: string | undefined;
  readonly tenantId?: string | undefined;
  readonly clientId?: string | undefined;
  readonly environment?: string | undefined;
}
