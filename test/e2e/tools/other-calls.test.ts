import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';
import { tokenFor } from '../stories/common.ts';

const MAIN = `resource "terraform_data" "calls" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "bash calls.sh >\${var.log} 2>&1" }
}
variable "log" {}`;

/** What the script prints under plain Terraform and under tfauth. */
async function logsOf(project) {
  await succeed(project.terraform('apply -auto-approve -var log=plain.log'));
  const guarded = await succeed(project.tfauth('apply -auto-approve -var log=guarded.log'));
  expect(guarded.stderr).toBe('');
  return ['plain.log', 'guarded.log'].map((name) => project.read(name));
}

const SPY = `#!/bin/bash
printf '[%q]' "$@"; echo " $KUBECONFIG"; env | grep '^odd-name'
case $1 in
  read) cat ;;
  fail) echo failed >&2; exit 42 ;;
esac
for word in "$@" $KUBECONFIG; do
  case $word in
    --kubeconfig=*) word=\${word#*=} ;&
    /dev/*) cat $word; [ -p $word ] && cat $word ;;
    stay) trap 'echo terminated; exit 7' TERM; echo $$ >pid; while :; do sleep 0.1; done ;;
  esac
done
`;

const CALLS = `
config() { printf 'kind: Config # \\201\\210é $HOME \`id\` \\\\\\\\\\nTFAUTH_END: 1\\n'; }
kubectl get --token=not-a-clouds '' 'two words' $'\\xff\\n' '*'
env odd-name=kept kubectl get --token static
echo input | kubectl read --token static
kubectl fail; echo "exit $?"
kubectl get --kubeconfig <(config)
kubectl get --kubeconfig=<(config) --certificate-authority <(echo ca)
config | kubectl get --kubeconfig /dev/stdin
KUBECONFIG=<(config) kubectl get
kubectl get --kubeconfig <(printf '#%070000d\\n')
kubectl get --token static <&-
kubectl config view --kubeconfig <(config)
rm -f pid; kubectl get --token static stay &
until [ -s pid ]; do sleep 0.1; done
[ $! = $(cat pid) ] && echo 'same process'; kill $!; wait $!; echo "exit $?"
ln -sf "$(command -v kubectl)" link; ./link get
command -v helm; echo "found $?"; helm list; echo "exit $?"
`;

// With a locale that bash might lack, the shim runs on /bin/sh, which may drop a variable and move a pipe.
test.for([
  ['bash', undefined, (log) => log],
  ['sh', 'xx_XX', (log) => log.replaceAll('odd-name=kept\n', '').replace(/fd\/\d+/g, 'fd/N')],
])(
  'on %s, a call with no cloud token has the same words, streams and end',
  async ([, LC_ALL, comparable], { lab }) => {
    const project = await lab.project({ files: { 'main.tf': MAIN, 'calls.sh': CALLS }, env: { LC_ALL } });
    project.write(`${project.bin}/kubectl`, SPY, 0o755);
    const [plain, guarded] = await logsOf(project);

    expect(comparable(guarded)).toBe(comparable(plain));
    for (const text of ['odd-name=kept', 'exit 42', 'kind: Config', 'same process\nterminated\nexit 7'])
      expect(plain).toContain(text);
    expect(plain).toMatch(/found 1\n.*helm: command not found\nexit 127/);
  },
);

test('the real programs choose the same credential, and show the same settings', async ({ lab }) => {
  const eks = await lab.eks();
  const token = await tokenFor(eks);
  const certificate = (authority) => {
    const { cert, key } = authority.client('holder', ['system:masters']);
    return { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  };
  const tunnel = eks.host.replace('127.0.0.1', 'localhost');
  const calls = `
who() { kubectl auth whoami -o 'jsonpath={.status.userInfo.username}' "$@"; echo " $?"; }
who --kubeconfig cloud.yaml
who --kubeconfig cloud.yaml --token ${eks.staticToken}
who --kubeconfig cloud.yaml --as somebody
who --kubeconfig certificate.yaml --token ${token}
who --kubeconfig certificate.yaml --token ${token} --server ${tunnel} --insecure-skip-tls-verify
who --kubeconfig <(cat static.yaml)
who --kubeconfig /dev/null -s ${eks.host} --token ${token} --certificate-authority ca.pem
who --kubeconfig cloud.yaml --context missing
who --kubeconfig missing.yaml -s ${eks.host} --token ${token}
KUBECONFIG=missing.yaml:cloud.yaml:static.yaml who
kubectl --kubeconfig cloud.yaml config view --raw
kubectl --kubeconfig cloud.yaml create clusterrolebinding b --clusterrole=view --user=bob --dry-run=server -o name
HELM_KUBETOKEN=${token} helm env HELM_KUBETOKEN
HELM_KUBETOKEN=${token} helm list --kubeconfig cloud.yaml --kube-token ${eks.staticToken}
`;
  const project = await lab.project({
    files: {
      'main.tf': MAIN,
      'calls.sh': calls,
      'ca.pem': eks.ca,
      '.tfauth.yaml': `version: 1\nclusters:\n  - { cloud: eks, name: prod, host: '${tunnel}' }\n`,
      'cloud.yaml': eks.kubeconfig({ token }),
      'static.yaml': eks.kubeconfig(),
      'certificate.yaml': eks.kubeconfig(certificate(eks.authority)),
    },
    programs: ['tools'],
    env: eks.env,
  });
  const [plain, guarded] = await logsOf(project);

  expect(guarded).toBe(plain);
  const users = [eks.user.arn, 'static', 'somebody', 'holder', 'holder', 'static'];
  expect(plain.split('\n').slice(0, users.length)).toEqual(users.map((user) => `${user} 0`));
  expect(new Set(eks.reviews.map((review) => review.token)).size).toBeGreaterThan(1);
});
