import { type Reply, serve } from './serve.ts';

const resource = (type: string, id: string, attributes: object): Reply => ({
  headers: { 'content-type': 'application/vnd.api+json' },
  body: { data: { type, id, attributes } },
});

/** As much of HCP Terraform as keeps one workspace's state. A remote run is counted, and then refused. */
export async function startHcp() {
  const server = await serve(({ method, url, body, headers }): Reply => {
    const path = url.pathname.replace('/api/v2', '');
    if (headers.authorization !== 'Bearer lab') return { status: 401, body: {} };
    if (path === '/ping') return { status: 204, headers: { 'tfp-api-version': '2.6' }, body: '' };
    if (path === '/state') return { body: hcp.state };
    if (path.endsWith('/entitlement-set')) return resource('entitlement-sets', 'org-1', { operations: true });
    if (path.endsWith('/configuration-versions')) {
      hcp.remoteRuns++;
      return { status: 422, body: { errors: [{ status: '422', title: 'The lab starts no run' }] } };
    }
    if (method === 'POST' && path.endsWith('/state-versions')) {
      const { state } = JSON.parse(body).data.attributes;
      // Terraform takes this for a server that has no separate upload.
      if (!state)
        return {
          status: 422,
          body: { errors: [{ title: 'param is missing or the value is empty: state' }] },
        };
      hcp.state = Buffer.from(state, 'base64').toString();
    }
    if (/\/(current-state-version|state-versions)$/.test(path)) {
      const attributes = { 'hosted-state-download-url': `${server.url}/state` };
      return hcp.state ? resource('state-versions', 'sv-1', attributes) : { status: 404, body: {} };
    }
    return resource('workspaces', 'ws-1', {
      name: 'prod',
      'execution-mode': hcp.executionMode,
      'terraform-version': 'latest',
      permissions: { 'can-queue-run': true, 'can-queue-apply': true },
    });
  });
  const hcp = {
    close: server.close,
    configuration:
      'terraform {\n cloud {\n hostname = "hcp.invalid"\n organization = "lab"\n token = "lab"\n workspaces { name = "prod" }\n }\n}\n',
    /** For the CLI's configuration file, where it takes the place of service discovery. */
    host: `host "hcp.invalid" {\n services = { "tfe.v2" = "${server.url}/api/v2/" }\n}\n`,
    executionMode: 'local',
    remoteRuns: 0,
    state: '',
  };
  return hcp;
}
