import { parseDuration, SECOND } from '../../../base/duration.ts';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { lockedVersions, readLockFile } from '../../../terraform/config/manifest.ts';
import type { Arguments } from '../arguments.ts';
import type { AwsConfig } from '../config.ts';
import { expandPath } from '../files.ts';
import { environmentKeys, environmentWebIdentity } from './environment.ts';
import { cliProfileSource, profileKeys, providerProfileSource, requireProfile } from './profile.ts';
import type { CredentialSource, Role } from './types.ts';

/** Chooses the credential source as the aws provider does, or as the AWS CLI does if `as_aws_cli` is set. */
export function chooseSource(config: AwsConfig): CredentialSource {
  const blocks = config.args.blocks('assume_role');
  // The provider skips a lone block without a role, which lets a variable switch it off.
  const chain = blocks.length === 1 && !blocks[0]?.text('role_arn') ? [] : blocks;
  const base = config.args.flag('as_aws_cli') ? cliSource(config) : providerSource(config);
  return chain.reduce<CredentialSource>(
    (source, block) => ({ kind: 'role', role: roleOf(block), source }),
    base,
  );
}

function providerSource(config: AwsConfig): CredentialSource {
  const { args, env } = config;
  const explicit = argumentKeys(args) ?? argumentWebIdentity(config);
  if (explicit) return explicit;
  const older = olderChoice(config);
  if (older && /^[0-3]\./.test(lockedVersions(readLockFile(config.cwd, env)).get('hashicorp/aws') ?? ''))
    return older;
  requireProfile(config);
  if (args.text('profile')) return providerProfileSource(config);
  return environmentKeys(env) ?? environmentWebIdentity(env) ?? providerProfileSource(config);
}

export function dependsOnProviderVersion(config: AwsConfig): boolean {
  return olderChoice(config) !== undefined;
}

/**
 * Before version 4, the provider took the environment's keys, and then the profile's, ahead of any other login. Returns
 * undefined where later versions choose the same, and for a profile that the user has pinned.
 */
function olderChoice(config: AwsConfig): CredentialSource | undefined {
  const { args, env, profile } = config;
  if (args.flag('as_aws_cli') || args.flag('is_pinned')) return undefined;
  const fromEnvironment = environmentKeys(env);
  if (fromEnvironment) return args.text('profile') ? fromEnvironment : undefined;
  const hasRival = profile.role_arn || (!args.text('profile') && env.AWS_WEB_IDENTITY_TOKEN_FILE);
  return hasRival ? profileKeys(config) : undefined;
}

function cliSource(config: AwsConfig): CredentialSource {
  requireProfile(config);
  if (config.args.text('profile')) return cliProfileSource(config, {});
  return environmentKeys(config.env) ?? cliProfileSource(config, config.env);
}

function argumentKeys(args: Arguments): CredentialSource | undefined {
  const [accessKeyId, secretAccessKey, sessionToken] = ['access_key', 'secret_key', 'token'].map((name) =>
    args.text(name),
  );
  if (accessKeyId && secretAccessKey)
    return { kind: 'keys', credentials: { accessKeyId, secretAccessKey, sessionToken } };
  if (!accessKeyId && !secretAccessKey && !sessionToken) return undefined;
  throw new TfauthError(
    'the aws provider has only part of a key. Set both access_key and secret_key, or neither',
  );
}

function argumentWebIdentity({ args, env }: AwsConfig): CredentialSource | undefined {
  const [block] = args.blocks('assume_role_with_web_identity');
  if (!block) return undefined;
  const role = roleOf(block);
  const given = [block.text('web_identity_token'), block.text('web_identity_token_file')];
  const [text, file] = given.some(Boolean)
    ? given
    : [firstSet(env, 'TF_AWS_WEB_IDENTITY_TOKEN'), firstSet(env, 'AWS_WEB_IDENTITY_TOKEN_FILE')];
  if (text && !file) return { kind: 'web-identity', role, token: { text } };
  if (file && !text) return { kind: 'web-identity', role, token: { file: expandPath(file, env) } };
  throw block.invalid('web_identity_token', 'set, or else web_identity_token_file, but not both');
}

function roleOf(block: Arguments): Role {
  const arn = block.text('role_arn');
  if (!arn) throw block.invalid('role_arn', 'set');
  return {
    arn,
    sessionName: block.text('session_name'),
    seconds: secondsOf(block),
    externalId: block.text('external_id'),
    sourceIdentity: block.text('source_identity'),
    policy: block.text('policy'),
    policyArns: block.list('policy_arns'),
    tags: block.map('tags'),
    transitiveTagKeys: block.list('transitive_tag_keys'),
  };
}

function secondsOf(block: Arguments): number | undefined {
  const text = block.text('duration');
  if (text === undefined) return Number(block.text('duration_seconds')) || undefined;
  const duration = parseDuration(text);
  if (duration === undefined) throw block.invalid('duration', 'a duration such as 1h or 30m');
  return Math.round(duration / SECOND);
}
