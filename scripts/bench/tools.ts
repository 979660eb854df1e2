import type { Lab } from '../../test/lab/lab.ts';
import { AS_USERS_RUN_IT, medians, type Row, ratio } from './measure.ts';

const ROUNDS = 41;
const MAIN = `data "aws_eks_cluster_auth" "this" {
  name = "prod"
}

resource "terraform_data" "spy" {
  provisioner "local-exec" {
    environment = { TOKEN = data.aws_eks_cluster_auth.this.token }
    command     = "env > env.txt; gate"
  }
}`;

/** Calls kubectl as a provisioner would, in the environment of an apply that waits at its gate. */
export async function kubectlCall(lab: Lab): Promise<Row[]> {
  const eks = await lab.eks();
  const { cert, key } = eks.authority.client('holder', ['system:masters']);
  const certificate = eks.kubeconfig({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) });
  const project = await lab.project({
    files: { 'main.tf': MAIN, 'certificate.yaml': certificate },
    programs: ['tools'],
    env: eks.env,
  });
  const apply = project.tfauth('apply -auto-approve');
  await apply.until(project.gate().isReached);
  const variables = project.read('env.txt').matchAll(/^(PATH|TOKEN|TFAUTH_\w+)=(.*)$/gm);
  const inRun = Object.fromEntries([...variables].map(([, name, value]) => [name, value]));
  project.write('token.yaml', eks.kubeconfig({ token: inRun.TOKEN }));
  const call = (file: string, env = {}) =>
    project.run(`kubectl --kubeconfig ${file} get --raw /api`, { env: { ...AS_USERS_RUN_IT, ...env } });
  const times = await medians(ROUNDS, {
    node: () => project.run('node -e 0'),
    plain: () => call('token.yaml'),
    shimmed: () => call('token.yaml', inRun),
    plainOther: () => call('certificate.yaml'),
    shimmedOther: () => call('certificate.yaml', inRun),
  });
  await apply.stop();
  if (!eks.reviews.some(({ token }) => token !== inRun.TOKEN))
    throw new Error('tfauth gave kubectl no token');
  return [
    ratio(
      'What a `kubectl` call with a cloud token gains / `node -e 0`',
      times.shimmed - times.plain,
      times.node,
      3.5,
    ),
    ratio('The same for a call with no token', times.shimmedOther - times.plainOther, times.node, 0.5),
  ];
}
