import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

const PROJECT = `
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

provider "aws" {
  region = var.region
}

locals {
  name = "\${var.stage}-cluster"
}

data "aws_eks_cluster_auth" "this" {
  name = local.name
}

provider "kubernetes" {
  host                   = data.aws_eks_cluster.this.endpoint
  cluster_ca_certificate = base64decode(data.aws_eks_cluster.this.certificate_authority[0].data)
  token                  = data.aws_eks_cluster_auth.this.token
}
`;
/** None of these uses the network. Node acts as Terraform, and runs a script named after the command. */
const COMMANDS = [['plan'], ['output'], ['token', 'eks', '--cluster-name', 'warm-up']];

/**
 * Runs the commonest commands, and returns the bytecode of the files that they load. It holds only the functions
 * that ran, which halves it; V8 compiles any other when it is first called.
 */
export function warmBytecode() {
  const folder = mkdtempSync(join(tmpdir(), 'warm-up-'));
  const recorded = join(folder, 'recorded');
  try {
    mkdirSync(recorded);
    writeFileSync(join(folder, 'main.tf'), PROJECT);
    for (const script of ['plan', 'output']) writeFileSync(join(folder, script), 'console.log("done")');
    for (const command of COMMANDS) run(command, folder, recorded);
    return new Map(readdirSync(recorded).map((name) => [name, readFileSync(join(recorded, name))]));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function run(command, cwd, recorded) {
  const env = {
    HOME: cwd,
    USERPROFILE: cwd,
    TFAUTH_BINARY: process.execPath,
    AWS_ACCESS_KEY_ID: 'none',
    AWS_SECRET_ACCESS_KEY: 'none',
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
    RECORD_BYTECODE_IN: recorded,
  };
  const line = ['--require', resolve('scripts/build/recorder.cjs'), resolve('bin/tfauth.js'), ...command];
  const { status, stderr } = spawnSync(process.execPath, line, { cwd, env, timeout: 60_000 });
  if (status !== 0)
    console.warn(`tfauth ${command[0]} will start more slowly: its warm-up failed.\n${stderr}`);
}
