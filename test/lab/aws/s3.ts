import { createHash } from 'node:crypto';
import type { Reply, Request } from '../serve.ts';
import { AwsError } from './error.ts';

export type Objects = Map<string, string>;

const ACTIONS: Readonly<Record<string, string>> = {
  GET: 'GetObject',
  HEAD: 'HeadObject',
  PUT: 'PutObject',
  DELETE: 'DeleteObject',
};

/** Recognises a request to S3, with the bucket in its path, by the service that it is signed for. */
export function routeS3({ method, url, headers }: Request) {
  if (!headers.authorization?.includes('/s3/aws4_request')) return undefined;
  const [, bucket = '', ...path] = url.pathname.split('/').map(decodeURIComponent);
  const key = path.join('/');
  return { action: key ? (ACTIONS[method] ?? method) : 'ListObjectsV2', bucket, key };
}

/** As much of S3 as Terraform's backend needs for state and lock files. */
export function answerS3(action: string, key: string, objects: Objects | undefined, request: Request): Reply {
  if (!objects) throw new AwsError(404, 'NoSuchBucket', 'The specified bucket does not exist');
  if (action === 'ListObjectsV2') {
    const keys = [...objects.keys()].filter((each) =>
      each.startsWith(request.url.searchParams.get('prefix') ?? ''),
    );
    const contents = keys.map((each) => `<Contents><Key>${each}</Key></Contents>`).join('');
    return xml(200, `<ListBucketResult><IsTruncated>false</IsTruncated>${contents}</ListBucketResult>`);
  }
  if (action === 'DeleteObject') {
    objects.delete(key);
    return { status: 204, body: '' };
  }
  if (action === 'PutObject') {
    if (request.headers['if-none-match'] === '*' && objects.has(key))
      throw new AwsError(
        412,
        'PreconditionFailed',
        'At least one of the pre-conditions you specified did not hold',
      );
    objects.set(key, request.body);
    return { headers: { etag: etagOf(request.body) }, body: '' };
  }
  const body = objects.get(key);
  if (body === undefined) throw new AwsError(404, 'NoSuchKey', 'The specified key does not exist.');
  return { headers: { etag: etagOf(body), 'content-length': String(Buffer.byteLength(body)) }, body };
}

/** S3 has words of its own for keys that it refuses. */
const REWORDED: Readonly<Record<string, readonly [number, string, string]>> = {
  ExpiredToken: [400, 'ExpiredToken', 'The provided token has expired.'],
  InvalidClientTokenId: [
    403,
    'InvalidAccessKeyId',
    'The AWS Access Key Id you provided does not exist in our records.',
  ],
};

export function s3Error(error: AwsError): Reply {
  const [status, code, message] = REWORDED[error.code] ?? [error.status, error.code, error.message];
  return xml(status, `<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
}

/** A bucket as a test sees it. */
export function bucketOf(name: string, objects: Objects, url: string, region: string) {
  const DEFAULT_KEY = 'terraform.tfstate';
  return {
    objects,
    /** The HCL of a backend that locks with a file, which needs Terraform 1.10. */
    backend: (key = DEFAULT_KEY) => `terraform {
  backend "s3" {
    bucket         = "${name}"
    key            = "${key}"
    region         = "${region}"
    use_lockfile   = true
    use_path_style = true
    max_retries    = 1
    endpoints      = { s3 = "${url}", sts = "${url}", iam = "${url}" }
  }
}
`,
    /** The text of the saved state, or an empty string. */
    state: (key = DEFAULT_KEY) => objects.get(key) ?? '',
    isLocked: (key = DEFAULT_KEY) => objects.has(`${key}.tflock`),
  };
}

const etagOf = (body: string) => `"${createHash('md5').update(body).digest('hex')}"`;
const xml = (status: number, body: string) => ({
  status,
  headers: { 'content-type': 'application/xml' },
  body,
});
