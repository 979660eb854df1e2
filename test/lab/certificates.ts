import { generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { isIPv4 } from 'node:net';

/** PEM text, named as Node's TLS options are. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Authority {
  readonly cert: string;
  /** Valid for the given names and IPv4 addresses; by default, for loopback. */
  server(...hosts: string[]): KeyPair;
  /** Kubernetes reads the user from the common name and the groups from the organisations. */
  client(user: string, groups?: string[]): KeyPair;
}

/** A certificate authority. Node can read X.509 but not write it, so the DER is assembled here. */
export function createAuthority(name = 'tfauth lab'): Authority {
  const keys = newKeys();
  const issuer = distinguishedName(name);
  const certify = (subject: Buffer, publicKey: KeyObject, extensions: Buffer[]) =>
    certificate({ issuer, subject, publicKey, extensions }, keys.privateKey);
  const issue = (subject: Buffer, ...extensions: Buffer[]): KeyPair => {
    const { publicKey, privateKey } = newKeys();
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    return { cert: certify(subject, publicKey, extensions), key };
  };
  return {
    cert: certify(issuer, keys.publicKey, [extension(OID.basicConstraints, sequence(TRUE))]),
    server(...hosts) {
      const names = (hosts.length > 0 ? hosts : ['127.0.0.1', 'localhost']).map(alternativeName);
      return issue(distinguishedName('server'), extension(OID.alternativeNames, sequence(...names)));
    },
    client: (user, groups) =>
      issue(distinguishedName(user, groups), extension(OID.keyPurposes, sequence(OID.clientAuth))),
  };
}

const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });
const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const oid = (hex: string) => der(0x06, Buffer.from(hex, 'hex'));
const extension = (id: Buffer, value: Buffer) => sequence(id, der(0x04, value));

const DAY_MS = 86_400_000;
const TRUE = der(0x01, Buffer.of(0xff));
const OID = {
  commonName: oid('550403'),
  organisation: oid('55040a'),
  alternativeNames: oid('551d11'),
  basicConstraints: oid('551d13'),
  keyPurposes: oid('551d25'),
  clientAuth: oid('2b06010505070302'),
  ecdsaWithSha256: oid('2a8648ce3d040302'),
};

function certificate(
  fields: { issuer: Buffer; subject: Buffer; publicKey: KeyObject; extensions: Buffer[] },
  signer: KeyObject,
): string {
  const algorithm = sequence(OID.ecdsaWithSha256);
  const version3 = der(0xa0, der(0x02, Buffer.of(2)));
  const positiveSerial = der(0x02, Buffer.of(1), randomBytes(8));
  const body = sequence(
    version3,
    positiveSerial,
    algorithm,
    fields.issuer,
    sequence(time(Date.now() - DAY_MS), time(Date.now() + 30 * DAY_MS)),
    fields.subject,
    fields.publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(...fields.extensions)),
  );
  const signed = sequence(body, algorithm, der(0x03, Buffer.of(0), sign('sha256', body, signer)));
  const lines = signed.toString('base64').match(/.{1,64}/g) ?? [];
  return ['-----BEGIN CERTIFICATE-----', ...lines, '-----END CERTIFICATE-----', ''].join('\n');
}

function distinguishedName(commonName: string, organisations: string[] = []): Buffer {
  const part = (id: Buffer, text: string) => der(0x31, sequence(id, der(0x0c, Buffer.from(text))));
  return sequence(
    ...organisations.map((name) => part(OID.organisation, name)),
    part(OID.commonName, commonName),
  );
}

function alternativeName(host: string): Buffer {
  return isIPv4(host) ? der(0x87, Buffer.from(host.split('.').map(Number))) : der(0x82, Buffer.from(host));
}

function time(at: number): Buffer {
  return der(0x17, Buffer.from(`${new Date(at).toISOString().replace(/\D/g, '').slice(2, 14)}Z`));
}

function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.of(tag, ...length), content]);
}
