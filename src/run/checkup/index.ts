import { TfauthError } from '../../base/errors.ts';
import { PrivateFolder } from '../../base/private-folder.ts';
import { createReporter } from '../../base/reporter.ts';
import type { Checkup } from '../../diagnosis/checkup.ts';
import { Keeper } from '../../live/keeper.ts';
import type { Invocation } from '../../terraform/arguments.ts';
import { readSources } from '../../terraform/configuration.ts';
import type { Tool } from '../../terraform/tool.ts';
import { commandClues } from '../inquiry/command-clues.ts';
import { flavourOf } from '../subject.ts';
import { consult } from './consult.ts';
import { type Site, survey } from './survey.ts';

/** Checks an initialised folder's provider blocks against their clusters, and changes nothing. */
export async function checkOnline(site: Site, tool: Tool, invocation: Invocation): Promise<Checkup> {
  const { folder, env, settings } = site;
  const sources = readSources(folder, env);
  const surveyed = await survey(sources, await flavourOf({ tool }, sources), site);
  const reporter = createReporter('quiet', process.stderr, env);
  const [keeper, scratch] = [new Keeper({ settings, reporter }), new PrivateFolder()];
  const { stopped } = tool.relay;
  try {
    const checkup = await consult(
      { ...site, tool, reporter, keeper, scratch, stopped },
      invocation,
      surveyed,
      commandClues({ tool, unit: site.unitFromUser }, invocation),
    );
    stopped.throwIfAborted();
    return checkup;
  } catch (error) {
    throw stopped.aborted ? new TfauthError('interrupted') : error;
  } finally {
    scratch.remove();
  }
}
