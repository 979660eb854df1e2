import { protect } from '../../live/protection/setup.ts';
import { invocationOf } from '../support.ts';

export const [MANAGED, READ] = ['aws_eks_cluster.this', 'data.aws_eks_cluster.this'];
export const PROD = {
  name: 'prod',
  arn: 'arn:aws:eks:eu-west-1:111122223333:cluster/prod',
  endpoint: 'https://ABC.gr7.eu-west-1.eks.amazonaws.com',
  certificate_authority: [{ data: btoa('THE CA\n') }],
};

export const main = ({ source = READ, inSource = '', inBlock = '', more = '' } = {}) => `
resource "aws_eks_cluster" "this" { name = "prod" }
data "aws_eks_cluster" "this" {
  name = var.name
  ${inSource}
}
provider "kubernetes" {
  host = ${source}.endpoint
  ${inBlock}
}
resource "kubernetes_secret_v1" "a" {}
resource "kubernetes_labels" "a" {}
${more}
`;

const partsOf = (address) => ({
  address,
  mode: address.startsWith('data.') ? 'data' : 'managed',
  type: address.split('.').at(-2),
});
export const stored = (address, attributes = PROD) => ({ ...partsOf(address), provider: '', attributes });
export const change = (address, actions, after = {}, unknown = {}) => ({
  ...partsOf(address),
  change: { actions: actions.split(' '), after, after_unknown: unknown },
});

/** A guard's surroundings, with a Terraform that only has a state, and notes what it is asked. */
export async function attemptOn(
  text,
  line = 'apply',
  { version = 1015, objects = [stored(MANAGED), stored(READ)] } = {},
) {
  const { configuration, protections } = await protect(text);
  const [calls, said] = [[], []];
  const resources = objects.map(({ address, mode, type, attributes }) => {
    return { mode, type, name: address.split('.').at(-1), instances: [{ attributes }] };
  });
  const tool = {
    name: 'terraform',
    version: async () => ({ flavour: 'terraform', version }),
    async capture({ command }) {
      calls.push(command);
      return {
        exitCode: command === 'state pull' ? 0 : 1,
        stdout: JSON.stringify({ resources }),
        stderr: '',
      };
    },
    relay: {
      locateCommand() {},
      suspend: () => calls.push('suspend') && (() => calls.push('resume')),
      interruptCommand: () => calls.push('interrupt') > 0,
    },
  };
  const say = (message) => said.push(message);
  const reporter = { note: say, warn: say, error: say, debug: say };
  const run = {
    tool,
    reporter,
    env: {},
    folder: '/none',
    scratch: { path: String },
    stopped: new AbortController().signal,
  };
  const loaded = { configuration, sources: { modules: configuration.modules } };
  const prepared = { invocation: invocationOf(line), loaded, overrides: { protections }, env: {} };
  return { run, prepared, configuration, calls, said };
}
