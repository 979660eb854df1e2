import type { Eks, Lab, Project } from '../lab/index.ts';
import type { Toolset } from '../lab/programs/sets.ts';
import type { Run } from '../lab/project/run.ts';

/** A project that reads a new token in each command, and has a slow step between two ConfigMaps. */
export async function slowProject(lab: Lab, files: Record<string, string> = {}, toolset?: Toolset) {
  const eks = await lab.eks();
  return { eks, project: await lab.project({ fixture: 'slow-apply', env: eks.env, files, toolset }) };
}

/** Like `project.outlast`, with no wait for a lifetime: only the cluster knows that the token has expired. */
export async function outlast(project: Project, run: Run, eks: Eks, name?: string) {
  const gate = project.gate(name);
  await run.until(gate.isReached);
  await eks.expireTokens({ afterMs: 0 });
  gate.open();
  return await run.finally(gate.close);
}
