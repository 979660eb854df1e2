const provider = (spec: string) => `terraform-provider-${spec}`;

/** The pinned conda-forge packages. Each set is installed by itself, when a test first needs it. */
export const SETS = {
  cluster: ['kubernetes-server=1.34.3', 'etcd=3.4.16'],
  terraform: ['terraform=1.15.5'],
  'terraform-1.5': ['terraform=1.5.7'],
  'terraform-0.13': ['terraform=0.13.7'],
  tofu: ['opentofu=1.11.5'],
  terragrunt: ['terragrunt=1.0.6'],
  'terragrunt-0.85': ['terragrunt=0.85.1'],
  'terragrunt-0.67': ['terragrunt=0.67.16'],
  providers: ['aws=6.46.0', 'kubectl=2.1.3', 'external=2.4.0', 'time=0.14.0', 'null=3.3.0'].map(provider),
  'kubernetes-3': ['kubernetes=3.1.0', 'helm=3.1.2'].map(provider),
  'kubernetes-2': ['kubernetes=2.23.0', 'helm=2.17.0'].map(provider),
  google: [provider('google=7.33.0')],
  azurerm: [provider('azurerm=4.74.0')],
  local: [provider('local=2.9.0')],
  http: [provider('http=3.6.0')],
  kubelogin: ['kubelogin=0.2.16'],
  shells: ['zsh=5.9', 'fish=4.6.0'],
  awscli: ['awscli=2.36.47'],
  'helm-3': ['kubernetes-helm=3.15.1'],
  tools: [
    'kubernetes-client=1.34.3',
    'kubernetes-helm=4.2.0',
    'aws-iam-authenticator=1.11.5',
    'actionlint=1.7.12',
  ],
} as const;

export type SetName = keyof typeof SETS;

/** A Terraform, and the providers that go with it. */
export const TOOLSETS = {
  current: { binary: 'terraform', sets: ['terraform', 'kubernetes-3', 'providers'] },
  tofu: { binary: 'tofu', sets: ['tofu', 'kubernetes-3', 'providers'] },
  older: { binary: 'terraform', sets: ['terraform-1.5', 'kubernetes-2', 'providers'] },
  '0.13': { binary: 'terraform', sets: ['terraform-0.13', 'kubernetes-2', 'providers'] },
} as const satisfies Record<string, { binary: string; sets: readonly SetName[] }>;

export type Toolset = keyof typeof TOOLSETS;
