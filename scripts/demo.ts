import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import chalk from 'chalk';
import { SHORT_LIFETIME } from '../test/lab/cluster/index.ts';
import { createLab } from '../test/lab/lab.ts';
import { cacheFolder, install, isInstalled, NoPackageManager } from '../test/lab/programs/install.ts';
import { TOOLSETS } from '../test/lab/programs/sets.ts';
import type { Run } from '../test/lab/project/run.ts';

const INTRODUCTION = `One project, fixtures/demo, is applied twice. It creates a ConfigMap, waits for
a slow step and creates another. Terraform, its providers and the Kubernetes API
server are real. AWS is a mock on loopback whose tokens expire in seconds, not
in 15 minutes.`;

/** Progress, errors and tfauth's own lines; the plan is left out. */
const WORTH_SHOWING = /Creating\.\.\.|Creation complete|^Apply complete|^[╷│╵]|^tfauth:/;

const lab = createLab();
process.once('SIGINT', () => lab.close().finally(() => process.exit(130)));

try {
  console.log(INTRODUCTION);
  await installPrograms();
  const plain = await apply('1. Plain Terraform', 'terraform apply -auto-approve');
  const guarded = await apply(
    '2. The same project, unchanged, with tfauth',
    `tfauth --token-lifetime ${SHORT_LIFETIME} apply -auto-approve`,
  );
  if (plain === 'refused' && guarded === 'applied') {
    console.log(chalk.bold('\nTerraform kept using the token that it read at the start. tfauth renewed it.'));
  } else {
    console.error(chalk.red('\nThe first run should have been refused, and the second should have applied.'));
    process.exitCode = 1;
  }
} catch (error) {
  if (!(error instanceof NoPackageManager)) throw error;
  console.error(`\n${error.message}`);
  process.exitCode = 1;
} finally {
  await lab.close();
}

async function installPrograms(): Promise<void> {
  const missing = (['cluster', ...TOOLSETS.current.sets] as const).filter((set) => !isInstalled(set));
  if (missing.length > 0) console.log(`\nInstalling them from conda-forge, once, into ${cacheFolder()}`);
  for (const set of missing) {
    narrate(`${set}…`);
    await install(set);
  }
}

async function apply(title: string, command: string): Promise<'applied' | 'refused' | 'failed'> {
  console.log(`\n${chalk.bold(title)}`);
  narrate('Starting an empty cluster…');
  const eks = await lab.eks();
  const project = await lab.project({ fixture: 'demo', env: eks.env });

  console.log(`   ${chalk.bold(`$ ${command}`)}`);
  const run = project.run(command);
  show(run);
  await run.until(project.gate().isReached);
  narrate('The slow step goes on until the cluster refuses the first token…');
  const { exitCode } = await project.outlast(run, eks);

  const refused = eks.refusals().length;
  const created = (await eks.admin.get('/api/v1/namespaces/default/configmaps')).items.length;
  const verdict = `Exit code ${exitCode}. ConfigMaps in the cluster: ${created} of 2. Requests refused: ${refused}.`;
  console.log(`   ${exitCode === 0 ? chalk.green(`✔ ${verdict}`) : chalk.red(`✘ ${verdict}`)}`);
  await eks.stop();
  if (refused > 0) return 'refused';
  return exitCode === 0 ? 'applied' : 'failed';
}

function show({ child }: Run): void {
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (coloured) => {
      const line = stripVTControlCharacters(coloured);
      if (WORTH_SHOWING.test(line)) console.log(`   ${line.startsWith('│') ? chalk.red(line) : line}`);
    });
  }
}

function narrate(text: string): void {
  console.log(`   ${chalk.cyan(text)}`);
}
