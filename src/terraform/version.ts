export type Flavour = 'terraform' | 'tofu';

export interface TerraformVersion {
  readonly flavour: Flavour;
  /** Major × 1000 + minor, so that 1.3 is 1003. */
  readonly version: number;
}

/** Reads the output of `terraform version`. */
export function parseVersion(output: string): TerraformVersion | undefined {
  const [, name, major, minor] = /^(Terraform|OpenTofu) v(\d+)\.(\d+)/m.exec(output) ?? [];
  const flavour = name === 'OpenTofu' ? 'tofu' : 'terraform';
  return name ? { flavour, version: Number(major) * 1000 + Number(minor) } : undefined;
}
