import { type Eks, type Project, repeats, SHORT_LIFETIME } from '../../lab/index.ts';
import { isClosingLine } from '../closing-lines.ts';

const modern = { all: 'run --all --non-interactive', flag: (name: string) => `--${name}` };

/** `all` and `flag` are how each version itself wants to be called, for the controls. */
export const VERSIONS = [
  {
    version: '0.67',
    set: 'terragrunt-0.67',
    all: 'run-all --terragrunt-non-interactive',
    flag: (name: string) => `--terragrunt-${name}`,
  },
  ...repeats({ version: '0.85', set: 'terragrunt-0.85', ...modern }),
  { version: '1.0', set: 'terragrunt', ...modern },
] as const;

export const SHORT = `--token-lifetime ${SHORT_LIFETIME}`;

export async function configMaps({ admin }: Eks): Promise<string[]> {
  const { items } = await admin.get('/api/v1/namespaces/default/configmaps');
  return items.map(({ metadata }: { metadata: { name: string } }) => metadata.name).sort();
}

export function tracesIn(project: Project): string[] {
  return project.list().filter((path) => /tfauth(?!\.yaml)/.test(path));
}

/** The lines of the closing summary, without the prefix or the padding. */
export function summaryOf(stderr: string): string[] {
  const lines = stderr.slice(stderr.indexOf('tfauth: summary')).trimEnd().split('\n');
  return lines
    .filter((line) => !isClosingLine(line))
    .map((line) => line.replace(/^tfauth: +/, '').replace(/ +/g, ' '));
}
