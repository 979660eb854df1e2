import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { client } from '../../../src/clouds/eks/client.ts';
import { startAws } from '../../lab/aws/index.ts';
import { startLogins } from '../../lab/aws/logins.ts';

export const keysOf = ({ accessKeyId, secretAccessKey }) =>
  `aws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\n`;

/** An AWS account and an empty home folder, for one test. */
export async function world(options = {}) {
  const aws = await startAws(options);
  const logins = await startLogins(aws);
  const home = mkdtempSync(join(tmpdir(), 'tfauth-eks-'));
  onTestFinished(async () => {
    await Promise.all([aws.close(), logins.close()]);
    rmSync(home, { recursive: true, force: true });
  });
  // A request that misses the mocks goes to this proxy, which tunnels nothing.
  const env = { ...aws.env, ...logins.env, HOME: home, USERPROFILE: home, HTTPS_PROXY: logins.url };
  const request = (given = {}) => ({
    identity: { arguments: given.args ?? {}, env: { ...env, ...given.env }, cwd: home },
    cluster: given.cluster ?? { name: 'prod' },
    signal: given.signal ?? new AbortController().signal,
  });
  const mint = (given) => client.mint(request(given));
  const signerOf = (token, cluster = 'prod') => {
    const check = aws.verifyToken(token, cluster);
    if (check.refused) throw new Error(`refused: ${check.refused}`);
    return check.identity;
  };
  return {
    aws,
    logins,
    home,
    env,
    request,
    mint,
    signerOf,
    /** The name of the user or role that a new token stands for. */
    who: async (given) =>
      signerOf((await mint(given)).token)
        .principal.split('/')
        .at(-1),
    write(path, text) {
      const file = join(home, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, text);
      return file;
    },
  };
}

/** Every credential source at once, each as a principal of its own. */
export function competingLogins({ aws, write }) {
  const [argument, variable, named, self] = ['argument', 'variable', 'named', 'self'].map((n) =>
    aws.addUser(n),
  );
  const [block, web] = ['block', 'web'].map((name) =>
    aws.addRole(name, { webIdentityTokens: ['oidc-token'] }),
  );
  const inner = aws.addRole('inner', { trusts: [self, variable] });
  const outer = aws.addRole('outer', { trusts: [inner] });
  const direct = aws.addRole('direct', { trusts: [self] });
  const either = aws.addRole('either', { trusts: [self, inner] });
  write('.aws/credentials', `[default]\n${keysOf(aws.addUser('default'))}[named]\n${keysOf(named)}`);
  write(
    '.aws/config',
    `[profile inner]\nrole_arn = ${inner.arn}\nsource_profile = inner\n${keysOf(self)}
[profile sourced]\nrole_arn = ${inner.arn} # a comment\ncredential_source = Environment
[profile outer]\nrole_arn = ${outer.arn}\nsource_profile = sourced
[profile direct]\nrole_arn = ${direct.arn}\nsource_profile = inner
[profile either]\nrole_arn = ${either.arn}\nsource_profile = inner
[profile loop]\nrole_arn = ${inner.arn}\nsource_profile = loop
[profile mfa]\nrole_arn = ${inner.arn}\nsource_profile = named\nmfa_serial = device\n`,
  );
  return {
    keyArguments: { access_key: argument.accessKeyId, secret_key: argument.secretAccessKey },
    webBlock: { assume_role_with_web_identity: [{ role_arn: block.arn, web_identity_token: 'oidc-token' }] },
    keyEnv: variable.env,
    webEnv: { AWS_ROLE_ARN: web.arn, AWS_WEB_IDENTITY_TOKEN_FILE: write('web-token', 'oidc-token') },
  };
}
