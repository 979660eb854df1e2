import { signEksToken } from '../../lab/aws/sign-token.ts';
import { SHORT_LIFETIME } from '../../lab/index.ts';
import { isClosingLine } from '../closing-lines.ts';

/** tfauth's options for a run that outlasts its token. With no retry, only a live credential can save it. */
export const ONE_PASS = `--token-lifetime ${SHORT_LIFETIME} --retries 0`;

/** A token as the aws provider would sign it, for the stand-in's STS. */
export const tokenFor = (eks, identity = eks.user, options = {}) =>
  signEksToken(identity, eks.name, { origin: eks.aws.url, ...options });

/** A cluster, and a fixture that takes a living token as `var.token`. */
export async function withTokenVariable(lab, fixture = 'token-variable') {
  const eks = await lab.eks();
  const project = await lab.project({ fixture, env: { ...eks.env, TF_VAR_token: await tokenFor(eks) } });
  return { eks, project };
}

/** The names of the ConfigMaps in the default namespace, sorted. */
export async function configMaps(cluster) {
  const { items } = await cluster.admin.get('/api/v1/namespaces/default/configmaps');
  return items.map(({ metadata }) => metadata.name);
}

/** What tfauth said itself, before its closing lines. */
export const linesOfTfauth = ({ output }) =>
  output.split('\n').filter((line) => line.startsWith('tfauth:') && !isClosingLine(line));
