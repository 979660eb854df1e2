import { split } from 'shlex';
import { expect, test } from 'vitest';
import { parseToolCommand } from '../../../src/live/tools/command-line.ts';

function optionsOf(line, env = {}) {
  const [program, ...words] = split(line);
  return parseToolCommand(program, words, env)?.options;
}

test.for([
  ['kubectl --token a get pods', { token: 'a' }],
  ['kubectl get pods --token=a --token b', { token: 'b' }],
  ['kubectl -n config -shost get pods', { server: 'host' }],
  ['kubectl get -s=host --context c --user u', { server: 'host', context: 'c', user: 'u' }],
  ['kubectl --insecure-skip-tls-verify get', { insecure: 'true' }],
  ['kubectl logs -f --token a pod', { token: 'a' }],
  ['kubectl exec pod -- login --token a', {}],
  ['kubectl create rolebinding b --user bob', {}],
  ['kubectl get --client-key k', { rival: 'k' }],
  ['helm --debug upgrade --install a ./a --kube-token a', { token: 'a' }],
])('%s', ([line, options]) => {
  expect(optionsOf(line)).toEqual(options);
});

test.for([
  'kubectl --kubeconfig get config view',
  'kubectl config set-credentials me --token a',
  'kubectl oidc-login --token a',
  'kubectl get --token',
  'kubectl',
  'helm env',
  'helm registry login --kube-token a',
])('%s is left alone', (line) => {
  expect(optionsOf(line)).toBeUndefined();
});

test("helm's flags beat its variables, even when they are empty, and kubectl reads neither", () => {
  const env = { HELM_KUBETOKEN: 'a', HELM_KUBECONTEXT: 'c' };
  expect(optionsOf('helm list', env)).toEqual({ token: 'a', context: 'c' });
  expect(optionsOf('helm list --kube-token= --kube-context d', env)).toEqual({ context: 'd' });
  expect(optionsOf('kubectl get', env)).toEqual({});
});
