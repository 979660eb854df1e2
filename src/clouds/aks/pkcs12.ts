import { createPrivateKey, X509Certificate } from 'node:crypto';
import forge from 'node-forge';
import { TfauthError } from '../../base/errors.ts';
import { displayName } from './config.ts';

/** The RSA key of a PKCS#12 archive and the certificate that belongs to it, as PEM. */
export function pemOf(archive: Buffer, password: string): string {
  // kubelogin also takes a PEM file that holds the key and the certificate.
  if (archive.includes('PRIVATE KEY-----')) return archive.toString();
  const bags = open(archive, password).safeContents.flatMap(({ safeBags }) => safeBags);
  const [key] = bags.flatMap((bag) => (bag.key ? [forge.pki.privateKeyToPem(bag.key)] : []));
  // An archive may hold the whole chain, in any order.
  const certificate = bags
    .flatMap((bag) => (bag.type === forge.pki.oids.certBag ? [certificateIn(bag)] : []))
    .find((candidate) => key && candidate.checkPrivateKey(createPrivateKey(key)));
  if (certificate) return `${certificate.toString()}${key}`;
  throw new TfauthError('the Azure client certificate must hold an RSA key and its certificate; export both');
}

function open(archive: Buffer, password: string): forge.pkcs12.Pkcs12Pfx {
  const parse = () => forge.asn1.fromDer(archive.toString('binary'), false);
  try {
    try {
      return forge.pkcs12.pkcs12FromAsn1(parse(), false, password);
    } catch {
      // AES archives take the password as UTF-8 and their MAC takes it as UTF-16, but forge uses one
      // encoding for both. A wrong password still fails without the MAC, at decryption.
      const pfx = parse();
      pfx.value = pfx.value.slice(0, 2);
      return forge.pkcs12.pkcs12FromAsn1(pfx, false, forge.util.encodeUtf8(password));
    }
  } catch {
    throw new TfauthError(
      'cannot open the Azure client certificate; it must be a PKCS#12 (.pfx) archive, in base64 when ' +
        `inline, and ${displayName('client_certificate_password')} must be its password`,
    );
  }
}

/** forge decodes only the certificates whose keys it knows, and leaves the others as ASN.1. */
function certificateIn(bag: forge.pkcs12.Bag): X509Certificate {
  const asn1 = bag.cert ? forge.pki.certificateToAsn1(bag.cert) : bag.asn1;
  return new X509Certificate(Buffer.from(forge.asn1.toDer(asn1).getBytes(), 'binary'));
}
