import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Claims, createIssuer, seconds } from './azure/jwt.ts';
import { type Outcome, type Request, serve } from './serve.ts';

export type Pipeline = Awaited<ReturnType<typeof startPipeline>>;

export interface PipelineOptions {
  /** How long an assertion lives by its `exp`. */
  readonly lifetimeMs?: number;
  /** An assertion is refused only after `endAssertions`, so that load cannot end one by accident. */
  readonly endsWhenTold?: boolean;
}

const DEVOPS_AUDIENCE = 'api://AzureADTokenExchange';

/** One job of a pipeline, with the OIDC endpoints of GitHub Actions and Azure DevOps. */
export async function startPipeline({ lifetimeMs = 300_000, endsWhenTold = false }: PipelineOptions = {}) {
  const issuer = createIssuer('https://pipeline.test');
  const subject = `repo:example/${randomUUID()}:ref:refs/heads/main`;
  const [requestToken, serviceConnectionId] = [`job-${randomUUID()}`, randomUUID()];
  /** Every assertion so far. */
  const issued: { assertion: string; expiresAt: number; hasEnded: boolean }[] = [];
  const requests: Request[] = [];
  /** The next requests get these answers, one each. */
  const faults: Outcome[] = [];

  function assertion(aud: string, lifetime = lifetimeMs, claims: Claims = {}): string {
    const exp = seconds(Date.now() + lifetime);
    const signed = issuer.sign({ aud, sub: subject, iat: exp - seconds(lifetimeMs), exp, ...claims });
    issued.push({ assertion: signed, expiresAt: exp * 1000, hasEnded: false });
    return signed;
  }

  function answer({ method, url, headers }: Request): Outcome {
    const query = url.searchParams;
    if (headers.authorization !== `Bearer ${requestToken}`) return refuse(401, 'Bad credentials');
    if (`${method} ${url.pathname}` === 'GET /github')
      return { body: { value: assertion(query.get('audience') ?? 'https://github.test/example') } };
    if (`${method} ${url.pathname}` !== 'POST /devops') return refuse(405, 'Method not allowed');
    if (query.get('api-version') !== '7.1') return refuse(400, 'No api-version');
    if (query.get('serviceConnectionId') !== serviceConnectionId)
      return refuse(404, 'No service connection found');
    return { body: { oidcToken: assertion(DEVOPS_AUDIENCE) } };
  }

  const server = await serve((request) => {
    requests.push(request);
    return faults.shift() ?? answer(request);
  });

  return {
    ...server,
    subject,
    requestToken,
    serviceConnectionId,
    issued,
    requests,
    faults,
    assertion,
    /** The variables of a GitHub job with `id-token: write`. */
    github: {
      ACTIONS_ID_TOKEN_REQUEST_URL: `${server.url}/github?api-version=2.0`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: requestToken,
    },
    /** The variables of an AzureCLI task that is given the job's token. */
    devOps: {
      SYSTEM_OIDCREQUESTURI: `${server.url}/devops`,
      SYSTEM_ACCESSTOKEN: requestToken,
      AZURESUBSCRIPTION_SERVICE_CONNECTION_ID: serviceConnectionId,
    },

    /** What a cloud that trusts this pipeline makes of an assertion. It is undefined for another issuer's. */
    verify(given: string): { claims: Claims; hasEnded: boolean } | undefined {
      const claims = issuer.verify(given);
      const known = issued.find((each) => each.assertion === given);
      if (!claims || !known) return undefined;
      return { claims, hasEnded: endsWhenTold ? known.hasEnded : known.expiresAt <= Date.now() };
    },

    /** Waits until every assertion so far has passed its `exp`. The clouds then refuse them. */
    async endAssertions(): Promise<void> {
      const ending = [...issued];
      await sleep(Math.max(0, ...ending.map(({ expiresAt }) => expiresAt - Date.now() + 10)));
      for (const each of ending) each.hasEnded = true;
    },
  };
}

const refuse = (status: number, message: string) => ({ status, body: { message } });
