import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { AdviceValues } from '../diagnosis/advice-values.ts';
import { stateOf } from '../diagnosis/conclusions/cluster-state.ts';
import { descriptionOf } from '../diagnosis/conclusions/conclusion.ts';
import { diagnoseWithoutError } from '../diagnosis/diagnose.ts';
import { isGone, isSurelyGone } from '../diagnosis/evidence/absence.ts';
import { examine } from '../diagnosis/evidence/collect.ts';
import type { EvidenceContext } from '../diagnosis/evidence/context.ts';
import { blockOf, dataSourcesOf } from '../diagnosis/evidence/owners.ts';
import { inspectBlocks } from '../diagnosis/evidence/provider.ts';
import { examineRelease } from '../diagnosis/evidence/releases.ts';
import type { Evidence } from '../diagnosis/evidence/types.ts';
import { findingsFor } from '../diagnosis/findings.ts';
import { isInRepeatedModule } from '../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import { dataFolder } from '../terraform/config/manifest.ts';
import type { TerraformQuery } from '../terraform/query/index.ts';
import { isRepeated } from '../terraform/query/root-scope.ts';
import { labelOf, type OfflineReport, withStandIn } from './offline.ts';
import type { DoctorReport, Row } from './render.ts';

const ANSWERS = {
  accepted: 'accepts',
  refused: 'refuses',
  anonymous: 'anonymous',
  unreachable: 'unreachable',
  unknown: 'unknown',
};

/** Adds what Terraform, the clusters and their clouds say to the offline report. */
export async function checkClusters(
  offline: OfflineReport,
  given: EvidenceContext,
  unit: string | undefined,
  adviceValues: Partial<AdviceValues>,
): Promise<DoctorReport> {
  const { configuration, protections } = offline;
  if (protections.length === 0) return offline;
  const blocks = protections.map(({ block }) => block);
  const { query } = given;
  const known = { ...adviceValues, env: query.context.env };
  const context = { ...given, protections, startedAt: Date.now() };
  await query.read(dataSourcesOf(blocks, configuration));
  const inspections = await inspectBlocks(protections, context, context.startedAt);
  const results = await Promise.all(
    inspections.map(async (inspection) => {
      const { evidence, login } = await examine(inspection, [], context);
      const addresses =
        evidence.probe?.outcome === 'accepted' ? await releasesOf(inspection.block, blocks, query) : [];
      const releases = await Promise.all(addresses.map((address) => examineRelease(address, login, context)));
      const named = { ...evidence, provider: labelOf(inspection.block, unit) };
      const found = releases.filter((release) => release !== undefined);
      return { evidence, findings: diagnoseWithoutError(named, found, known) };
    }),
  );
  const endedLogins = findingsFor(query.errors, () => known).filter(
    ({ cause }) => cause === 'cloud-credentials-expired',
  );
  const hint = results.some(({ evidence }) => evidence.gap) ? await whyIncomplete(query, unit) : undefined;
  return {
    ...offline,
    rows: offline.rows
      .map((row, at) => (results[at] ? withEvidence(row, results[at].evidence) : row))
      .map((row, at) => withStandIn(row, inspections[at]?.exec, query.context.env)),
    findings: [...offline.findings, ...endedLogins, ...results.flatMap(({ findings }) => findings)],
    unknown: [...offline.unknown, ...(hint ? [{ unit: unit ?? null, reason: hint }] : [])],
  };
}

async function whyIncomplete(query: TerraformQuery, unit: string | undefined): Promise<string | undefined> {
  const { tool, folder, env } = query.context;
  const [error] = query.errors;
  if (!existsSync(dataFolder(folder, env)))
    return `what ${tool.name} would evaluate, until you run \`${unit === undefined ? tool.name : 'terragrunt'} init\``;
  const unset = await unsetVariables(query);
  if (unset.length > 0) return `the value of ${unset.join(', ')}; give -var or -var-file, as for a plan`;
  return error && `what a plan would read, since ${tool.name} says: ${error.summary}`;
}

/** The console takes a required variable that nobody has set for an unknown value. */
async function unsetVariables(query: TerraformQuery): Promise<string[]> {
  const { root } = query.context.configuration;
  const required = root
    .blocks('variable')
    .filter(({ body }) => !body.names.includes('default') && !body.names.includes('ephemeral'))
    .map(({ labels }) => `var.${labels[0]}`);
  const [doesAnswer, ...answers] = await Promise.all(
    ['path.root', ...required].map((name) => query.value(`${name} == null`, { module: root })),
  );
  return doesAnswer ? required.filter((_, at) => !answers[at]) : [];
}

function withEvidence(row: Row, evidence: Evidence): Row {
  const { probe, cloud, credential, plugin, gap, otherSigner } = evidence;
  const outcome = probe?.outcome ?? 'unknown';
  const username = probe?.outcome === 'accepted' ? probe.username : undefined;
  const principal = evidence.principal ?? username ?? null;
  const logins = {
    fresh: `${cloud?.toUpperCase()} token`,
    exec: `exec ${basename(plugin ?? '')}`,
    certificate: 'certificate',
  };
  const status = descriptionOf(evidence)?.status;
  const state = stateOf(descriptionOf(evidence));
  const answer = evidence.withoutRightsIn ? 'no rights' : ANSWERS[outcome];
  const notes = [
    ...row.notes,
    evidence.implicit && evidence.host && `it will use the cluster at ${evidence.host}`,
    state && `the cluster is ${state.words} (${status})`,
    username !== principal && username && `known to the cluster as ${username}`,
    evidence.upcoming &&
      `its host comes from ${evidence.upcoming.address}, which is to be ${evidence.upcoming.action}`,
    otherSigner && `the aws provider is somebody else: ${otherSigner.principal}`,
    outcome === 'unknown' && (gap ?? (credential && probe?.outcome === 'unknown' && probe.detail)),
  ];
  return {
    ...row,
    principal,
    accepted: outcome === 'unknown' || outcome === 'unreachable' ? null : outcome === 'accepted',
    authentication:
      credential && credential !== 'token' && credential !== 'none' ? logins[credential] : row.authentication,
    cluster: isGone(evidence) && isSurelyGone(evidence) ? 'gone' : answer,
    host: evidence.host ?? null,
    notes: notes.filter((note) => typeof note === 'string'),
  };
}

/** The block's releases in state, and those that the next apply would be sure to install. */
async function releasesOf(
  block: KubernetesBlock,
  blocks: readonly KubernetesBlock[],
  query: TerraformQuery,
): Promise<string[]> {
  if (block.type !== 'helm') return [];
  const { configuration } = query.context;
  const stored = ((await query.state()) ?? [])
    .filter(({ type }) => type === 'helm_release')
    .map(({ address }) => address);
  const imports = configuration.root.blocks('import').map(({ body }) => body.attribute('to')?.text);
  const configured = configuration.modules.flatMap((module) =>
    module
      .blocks('resource', 'helm_release')
      .filter((resource) => resource.labels[0] === 'helm_release' && !isRepeated(resource))
      .filter(
        ({ body }) =>
          !isInRepeatedModule({ module }, configuration) && !body.names.includes('upgrade_install'),
      )
      .map(({ labels }) => [module.address, ...labels].filter(Boolean).join('.'))
      .filter((address) => !imports.includes(address)),
  );
  return [...new Set([...stored, ...configured])].filter(
    (address) => blockOf(address, blocks, configuration) === block,
  );
}
