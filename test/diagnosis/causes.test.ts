import { describe, expect, test } from 'vitest';
import { classify } from '../../src/diagnosis/causes.ts';
import { cases } from './errors.json';
import { error, FORMS, parse } from './forms.ts';

describe.each(Object.entries(FORMS))('printed as %s', (_, print) => {
  test.each(cases)('$cause: $summary', ({ cause, ...printed }) => {
    const { diagnostics } = parse(print(printed));
    expect(diagnostics).toMatchObject([printed]);
    expect(classify(diagnostics[0])).toBe(cause);
  });

  test('all cases in one stream stay apart', () => {
    expect(parse(cases.map(print).join('')).diagnostics.map(classify)).toEqual(
      cases.map(({ cause }) => cause),
    );
  });
});

test.each(
  [
    ['kubernetes-unauthorized', 'query: failed to query with labels: Unauthorized', null],
    ['kubernetes-unauthorized', 'Failed to delete Job! API error: Unauthorized', null],
    ['kubernetes-unauthorized', 'Failed to update service account: Unauthorized', null],
    ['kubernetes-unauthorized', 'Unauthorized', 'module.a["x.aws_y"].data.kubernetes_secret.b'],
    ['kubernetes-unauthorized', 'Unauthorized', 'module.a.provider["registry.terraform.io/alekc/kubectl"].b'],
    [
      'kubernetes-unauthorized',
      'the server has asked for the client to provide credentials',
      'flux_bootstrap_git.a',
    ],
    ['other-unauthorized', 'Unauthorized', 'grafana_folder.a'],
    ['other-unauthorized', 'Unauthorized', 'module.kubernetes_addons.datadog_monitor.helm_release'],
    ['other-unauthorized', 'Unauthorized', 'azurerm_kubernetes_cluster.a'],
    ['other-unauthorized', 'Error loading state: Unauthorized', null],
    ['other-unauthorized', 'could not login to OCI registry "r.example": Unauthorized', 'helm_release.a'],
    [
      'other-unauthorized',
      'Error locating chart',
      'helm_release.a',
      'response status code 401: Unauthorized',
    ],
    [
      'other-unauthorized',
      'admission webhook "a.example" denied the request: Unauthorized',
      'kubernetes_pod.a',
    ],
    ['other-unauthorized', 'oauth2: "invalid_grant": 401 Unauthorized', 'keycloak_realm.a'],
    [
      'other',
      'local-exec provisioner error',
      'kubernetes_job.a',
      'Output: error: You must be logged in to the server',
    ],
    ['other', 'context deadline exceeded', 'helm_release.a'],
    ['other', 'pods "a" is forbidden: exceeded quota: compute', 'kubernetes_pod.a'],
    [
      'other',
      'failed calling webhook "a": Post "https://a.b.svc:443/x": dial tcp: i/o timeout',
      'helm_release.a',
    ],
    ['other', 'Get "https://vault.example/v1/sys": dial tcp 192.0.2.1:443: i/o timeout', 'vault_mount.a'],
    ...[
      'Ingress.networking.k8s.io "a" is invalid: spec.tls: Invalid value: "a b"',
      "values don't meet the specifications of the schema: - tls: Invalid type. Expected: array",
      '* a-1 (Pod): Unhealthy: Readiness probe failed: dial tcp 192.0.2.1:80: connect: connection refused',
      'conversion webhook for a/v1, Kind=B failed: Post "https://a.b.svc:443/c": dial tcp: i/o timeout',
      'error trying to reach service: dial tcp 192.0.2.1:443: i/o timeout',
      'could not download https://charts.example/a.tgz: dial tcp: lookup charts.example: no such host',
    ].map((summary) => ['other', summary, 'helm_release.a']),
    [
      'cluster-unreachable',
      'Get "https://c.example/version": remote error: tls: bad certificate',
      'helm_release.a',
    ],
    ['other', 'configmaps "settings" already exists', 'kubernetes_config_map.a'],
    [
      'cluster-unconfigured',
      'Failed to construct REST client',
      'kubernetes_manifest.a',
      'cannot create REST client: no client config',
    ],
    [
      'cluster-unreachable',
      'Get "https://c.example/api/v1/namespaces/a": dial tcp: lookup c.example: no such host',
      null,
    ],
    [
      'cluster-unreachable',
      'Get "https://c.example/version": x509: certificate signed by unknown authority',
      'helm_release.a',
    ],
    ['helm-name-in-use', 'cannot reuse a name that is still in use', 'helm_release.a'],
    [
      'exec-plugin',
      'Get "https://c.example/api": getting credentials: exec: executable aws failed with exit code 255',
      null,
    ],
    [
      'cloud-credentials-expired',
      'No valid credential sources found',
      'provider["aws"]',
      'refresh cached SSO token failed',
    ],
    ['state-not-saved', 'Failed to persist state to backend', null],
    ['state-not-saved', 'Failed to save state', null, 'Error saving state: Unauthorized'],
    [
      'state-locked',
      'Error releasing the state lock',
      null,
      'the server has asked for the client to provide credentials',
    ],
    [
      'state-locked',
      'Error locking state: Error acquiring the state lock: resource temporarily unavailable',
      null,
    ],
  ].map(([cause, summary, address, detail]) => ({ cause, summary, address, detail })),
)('$cause: $summary at $address', ({ cause, summary, address, detail }) => {
  expect(classify(error(summary, address, detail))).toBe(cause);
});
