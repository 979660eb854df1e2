import { basename, join } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { firstSet } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import { displayPath, shellFolder } from '../base/files/paths.ts';
import type { Settings } from '../base/settings/index.ts';
import type { Exec } from '../diagnosis/evidence/connection-args.ts';
import { withImplicitBlocks } from '../diagnosis/evidence/owners.ts';
import type { Finding } from '../diagnosis/findings.ts';
import type { Protection } from '../live/protection/decide.ts';
import { needsEvaluation } from '../live/protection/evaluate-conditions.ts';
import { overridesFor, withoutOverrides } from '../live/protection/index.ts';
import { tokenExpressions, tokenOrigins } from '../live/providers/auth-sources.ts';
import { describeBlock, type KubernetesBlock } from '../live/providers/blocks.ts';
import { type Connection, connectionOf, resolveAlias } from '../live/providers/connection.ts';
import { tokenSourceOf } from '../live/providers/token-source.ts';
import { LOGINS } from '../live/stand-ins/index.ts';
import { missingProgramOf } from '../live/stand-ins/path.ts';
import { commandOf, describeStandIn } from '../live/stand-ins/programs.ts';
import { findTokenUses } from '../live/uses/index.ts';
import { protectionOf } from '../live/uses/protection.ts';
import {
  LIVE_IS_OFF,
  type ProtectionInputs,
  possibleProtections,
  protectionsOnDisk,
} from '../run/prepare/protections.ts';
import {
  type Configuration,
  parseConfiguration,
  type Sources,
  withLocalModules,
} from '../terraform/config/index.ts';
import type { Module } from '../terraform/config/module.ts';
import { isResource } from '../terraform/config/trace.ts';
import {
  type Expression,
  entryOf,
  literalString,
  type Position,
  UnreadableConfiguration,
} from '../terraform/hcl/syntax.ts';
import type { Flavour } from '../terraform/version.ts';
import type { DoctorReport, Row, UseRow } from './render.ts';

export interface CheckedFolder {
  /** The root module's folder. */
  readonly folder: string;
  readonly unit?: string | undefined;
  /** The unit's folder relative to the user's working directory, which need not be the stack's. */
  readonly unitFromUser?: string | undefined;
  readonly env: Environment;
  readonly settings: Settings;
}

/** What is known before any cluster is asked. There is one row for each protection, in the same order. */
export interface OfflineReport extends DoctorReport {
  readonly configuration: Configuration;
  readonly protections: readonly Protection[];
}

/** Reports on a folder from its files. With `goOnline`, protection is decided as in a run, by asking Terraform. */
export async function checkOffline(
  sources: Sources,
  flavour: Flavour,
  checked: CheckedFolder,
  goOnline?: (configuration: Configuration) => Promise<Pick<ProtectionInputs, 'env' | 'online'>>,
): Promise<OfflineReport> {
  const { folder, env, settings, unit = null } = checked;
  const configuration = await parseConfiguration(
    withoutOverrides(await withLocalModules(sources, flavour)),
    flavour,
  );
  const inputs = { ...checked, configuration, ...(await goOnline?.(configuration)) };
  // Terragrunt starts Terraform in the unit's working folder.
  const cwd = unit === null ? shellFolder(env) : folder;
  const written = protectionsOnDisk(await possibleProtections(inputs), inputs, {
    cwd,
    writesPlan: false,
  });
  const protections = withImplicitBlocks(written, configuration);
  const rows = protections.map(({ block, kind, reason }): Row => {
    const { name, alias = null } = block.provider;
    const place = placeOf(block.module, block.provider, checked);
    const authentication = authenticationOf(block, configuration, env);
    const onlineFields = {
      principal: null,
      accepted: null,
      authentication,
      cluster: null,
      host: null,
      notes: block.isImplicit
        ? [`no block configures ${block.module.providerSource(name)}, so the environment does`]
        : [],
      standIn: null,
    };
    const subject = { block, configuration, folder, env, settings };
    const row = { name, alias, ...place, protection: kind, reason, ...onlineFields, subject };
    const connection = block.dialect && connectionOf(block, block.dialect);
    const isExec = connection && authentication.startsWith('exec');
    return isExec ? withStandIn(row, execOf(connection, block.module), env) : row;
  });
  const { uses, untraced } = traceUses(configuration, inputs);
  return {
    configuration,
    protections,
    rows,
    uses,
    findings: protections.flatMap((protection) => unprotectedFindings(protection, checked)),
    unknown: [
      ...uninstalledModules(configuration),
      ...untraced,
      ...(goOnline ? [] : undecided(protections, settings)),
    ].map((reason) => ({ unit, reason })),
    overrides: overridesFor(protections).map((override) => ({
      path: `${unit ? `[${unit}] ` : ''}${displayPath(join(override.folder, override.name), folder)}`,
      text: override.text,
    })),
  };
}

/** Says so if tfauth would answer for the block's exec plugin, if it has one. */
export function withStandIn(
  row: Row,
  exec: Pick<Exec, 'command' | 'args' | 'env'> | undefined,
  env: Environment,
): Row {
  const program = exec && missingProgramOf([exec.command, ...(exec.args ?? [])], env);
  if (!program) return row;
  const standIn = commandOf(program);
  try {
    // Only online are all of the arguments known.
    if (row.cluster !== null) LOGINS[program](exec.args ?? [], { ...env, ...exec.env });
    return { ...row, standIn, protection: 'live', reason: describeStandIn(program) };
  } catch (error) {
    const reason = `tfauth cannot answer for the missing ${program}, as ${messageOf(error)}`;
    return { ...row, standIn, protection: 'none', reason };
  }
}

/** A block that cannot be read here must not hide the providers' rows. */
function traceUses(configuration: Configuration, checked: CheckedFolder) {
  try {
    return { uses: usesOf(configuration, checked), untraced: [] };
  } catch (error) {
    if (!(error instanceof UnreadableConfiguration)) throw error;
    return { uses: [], untraced: [`the other uses of cloud tokens, since ${error.message}`] };
  }
}

function usesOf(configuration: Configuration, checked: CheckedFolder): UseRow[] {
  const onWindows = process.platform === 'win32' && 'tfauth cannot reach kubectl and helm on Windows';
  const obstacle = checked.settings.live === false ? LIVE_IS_OFF : onWindows;
  return findTokenUses(configuration, checked.env).map((use) => {
    const { address, kind, module, block, position, origins } = use;
    const { kind: protection, user, reason } = protectionOf(use);
    return {
      address,
      ...placeOf(module, position ?? block, checked),
      kind,
      user,
      sources: origins.map((origin) => origin.address),
      ...(protection === 'live' && obstacle
        ? { protection: 'none', reason: obstacle }
        : { protection, reason }),
    };
  });
}

function placeOf(module: Module, { file, line }: Position, { folder, unit }: CheckedFolder) {
  const path = displayPath(join(module.folder, file), folder);
  return { unit: unit ?? null, module: module.address || null, file: path, line };
}

/** Tells Terraform from OpenTofu without running it, by the binary's name and the files' endings. */
export function offlineFlavour({ modules }: Sources, binary: string | undefined): Flavour {
  const hasTofuFiles = modules.some(({ files }) => files.some(({ name }) => /\.tofu(\.json)?$/.test(name)));
  return hasTofuFiles && !basename(binary ?? '').startsWith('terraform') ? 'tofu' : 'terraform';
}

export function labelOf(block: KubernetesBlock, unit: string | undefined): string {
  return `${unit ? `[${unit}] ` : ''}${describeBlock(block).replace(/^provider "([^"]*)"/, '$1')}`;
}

function unprotectedFindings(protection: Protection, { settings, unit }: CheckedFolder): Finding[] {
  const { kind, reason } = protection;
  if (kind !== 'none' && !(kind === 'retry' && settings.strict)) return [];
  const [headline, text] =
    kind === 'none'
      ? [
          'Nothing can renew the token',
          "Take the token from the cloud's auth data source, or from a variable.",
        ]
      : [
          'The token has no live credentials',
          '--strict stops such a run. Remove the reason, or run without it.',
        ];
  const facts = [
    ['provider', labelOf(protection.block, unit)],
    ['reason', reason],
  ] as const;
  return [
    { cause: 'kubernetes-unauthorized', diagnostics: [], addresses: [], headline, facts, steps: [{ text }] },
  ];
}

/** The parts of the decision on protection that cannot be made from files alone. */
function undecided(protections: readonly Protection[], { strict, clusters }: Settings): string[] {
  const hasKubeconfig = protections.length > 0 && clusters.some(({ kubeconfig }) => kubeconfig);
  return [
    strict && needsEvaluation(protections) && 'what --strict makes of values that only Terraform can compute',
    hasKubeconfig && 'which blocks `kubeconfig: true` makes live, which takes a login',
  ].filter((reason) => typeof reason === 'string');
}

function uninstalledModules(configuration: Configuration): string[] {
  const addresses = configuration.modules.flatMap((module) =>
    module
      .blocks('module')
      .filter(({ labels: [name = ''] }) => !configuration.childOf(module, name))
      .map(({ labels }) => [module.address, 'module', labels[0]].filter(Boolean).join('.')),
  );
  return addresses.length > 0
    ? [`any provider blocks in ${addresses.join(', ')}, which init has not installed`]
    : [];
}

/** How a block authenticates as it is written, in a word or two. */
function authenticationOf(block: KubernetesBlock, configuration: Configuration, env: Environment): string {
  const { dialect } = block;
  const connection = dialect && connectionOf(block, dialect);
  if (tokenExpressions(block).length > 0) {
    const [cloud] = tokenOrigins(block, configuration)
      .filter(isResource)
      .flatMap((origin) => tokenSourceOf(origin)?.cloud ?? []);
    return cloud ? `${cloud.name.toUpperCase()} token` : 'token';
  }
  if (!connection) return 'unknown';
  if (connection.get('client_certificate')) return 'certificate';
  if (connection.get('password')) return 'password';
  if (dialect.readsVariables && env.KUBE_TOKEN) return 'KUBE_TOKEN';
  if (connection.exec.length > 0 || connection.get('exec'))
    return `exec ${basename(execOf(connection, block.module).command)}`.trim();
  const hasKubeconfig = ['config_path', 'config_paths'].some((name) => connection.get(name));
  return hasKubeconfig || dialect.loadsHomeKubeconfig || firstSet(env, ...dialect.kubeconfigVariables)
    ? 'kubeconfig'
    : 'none';
}

/** An exec plugin's command, and those of its arguments that are written out. */
function execOf({ exec, get }: Connection, module: Module) {
  const attribute = get('exec');
  const [command, args] = ['command', 'args'].map((name) => {
    const written =
      exec[0]?.body.attribute(name) ?? entryOf(attribute && resolveAlias(attribute, module), name);
    return written && resolveAlias(written, module);
  });
  const wordsIn = (expression: Expression): string[] => {
    return expression.kind === 'literal' ? [String(expression.value)] : expression.parts.flatMap(wordsIn);
  };
  const words = args?.parts.flatMap((part) => wordsIn(resolveAlias(part, module)));
  return { command: literalString(command) ?? '', args: words };
}
