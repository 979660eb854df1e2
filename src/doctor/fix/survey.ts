import { examine } from '../../diagnosis/evidence/collect.ts';
import { dataSourcesOf } from '../../diagnosis/evidence/owners.ts';
import { inspectBlocks } from '../../diagnosis/evidence/provider.ts';
import { type Examined, surveyGoneClusters } from './gone-cluster.ts';
import { surveyReleases } from './releases.ts';
import { joinSurveys, type RepairContext, type Survey } from './repair.ts';

/** Finds the repairs that the evidence proves, and changes nothing. */
export async function survey(context: RepairContext): Promise<Survey> {
  const { query, protections, startedAt } = context;
  const blocks = protections.map(({ block }) => block);
  await query.read(dataSourcesOf(blocks, query.context.configuration));
  const examined = await Promise.all(
    (await inspectBlocks(protections, context, startedAt)).map(async (inspection) => {
      const { evidence } = await examine(inspection, ['cluster-unreachable'], context);
      return { inspection, evidence };
    }),
  );
  const helm = examined.filter(({ inspection }) => inspection.block.type === 'helm');
  const isAccepted = ({ evidence }: Examined) => evidence.probe?.outcome === 'accepted';
  const reachable = helm.filter(isAccepted).map(({ inspection }) => inspection);
  const claims = helm.filter((each) => !isAccepted(each)).map(({ evidence: { host } }) => ({ host }));
  return joinSurveys([
    surveyGoneClusters(examined, context),
    await surveyReleases(reachable, context),
    { claims },
  ]);
}
