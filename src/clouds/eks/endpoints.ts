import { clusterUrl } from '../../base/http/url.ts';

export type Service = 'sts' | 'eks' | 'sso' | 'sso_oidc' | 'signin';

export interface Variant {
  readonly fips: boolean;
  readonly dualStack: boolean;
}

/** The region that stands for STS's one global endpoint. */
export const GLOBAL_REGION = 'aws-global';

type Partition = ReturnType<typeof partition>;

function partition(regionPrefix: string, domain: string, dualStackDomain: string, signInDomain: string) {
  return { regionPrefix, domain, dualStackDomain, signInDomain };
}

const COMMERCIAL = partition('', 'amazonaws.com', 'api.aws', 'aws.amazon.com');
const GOVCLOUD = partition('us-gov-', 'amazonaws.com', 'api.aws', 'amazonaws-us-gov.com');
const PARTITIONS = [
  GOVCLOUD,
  partition('cn-', 'amazonaws.com.cn', 'api.amazonwebservices.com.cn', 'amazonaws.cn'),
  partition('eusc-', 'amazonaws.eu', 'api.amazonwebservices.eu', 'amazonaws-eusc.eu'),
  partition('us-iso-', 'c2s.ic.gov', 'api.aws.ic.gov', 'c2shome.ic.gov'),
  partition('us-isob-', 'sc2s.sgov.gov', 'api.aws.scloud', 'sc2shome.sgov.gov'),
  partition('eu-isoe-', 'cloud.adc-e.uk', 'api.cloud-aws.adc-e.uk', 'csphome.adc-e.uk'),
  partition('us-isof-', 'csp.hci.ic.gov', 'api.aws.hci.ic.gov', 'csphome.hci.ic.gov'),
];
const LABELS: Readonly<Record<Service, string>> = {
  sts: 'sts',
  eks: 'eks',
  sso: 'portal.sso',
  sso_oidc: 'oidc',
  signin: 'signin',
};
// The pattern is strict because others can own names under amazonaws.com: `sts.s3-us-west-2` would be a bucket.
const REGION = /^(?:[a-z]{2}|eusc-[a-z]{2})(?:-gov|-iso[a-z]?)?-[a-z]+-\d+$/;

export function serviceHost(service: Service, region: string, { fips, dualStack }: Variant): string {
  if (region === GLOBAL_REGION) return 'sts.amazonaws.com';
  const home = partitionOf(region);
  const label = LABELS[service];
  if (dualStack) return `${label}${fips ? '-fips' : ''}.${region}.${home.dualStackDomain}`;
  if (service === 'signin' && (!fips || home === GOVCLOUD))
    return `${region}.${label}${fips ? '-fips' : ''}.${home.signInDomain}`;
  // GovCloud's ordinary endpoints are its FIPS endpoints.
  if (!fips || home === GOVCLOUD) return `${label}.${region}.${home.domain}`;
  if (service === 'eks' && home === COMMERCIAL) return `fips.eks.${region}.${home.domain}`;
  return `${label}-fips.${region}.${home.domain}`;
}

/** Whether AWS itself serves STS at this host, in the partition of `ownRegion`. */
export function isStsHost(host: string, ownRegion: string): boolean {
  const home = partitionOf(ownRegion);
  if (host === 'sts.amazonaws.com') return home === COMMERCIAL;
  const [, region = '', domain] = /^sts(?:-fips)?\.([^.]+)\.(.+)$/.exec(host) ?? [];
  return (
    REGION.test(region) &&
    partitionOf(region) === home &&
    (domain === home.domain || domain === home.dualStackDomain)
  );
}

/** The region in the name of an EKS cluster's endpoint. */
export function regionOfCluster(endpoint: string | undefined): string | undefined {
  const labels = (clusterUrl(endpoint)?.host ?? '').split('.');
  return labels.find((label, index) => {
    const { domain, dualStackDomain } = partitionOf(label);
    const rest = labels.slice(index + 1).join('.');
    return REGION.test(label) && [`eks.${domain}`, dualStackDomain].includes(rest);
  });
}

function partitionOf(region: string): Partition {
  return PARTITIONS.find(({ regionPrefix }) => region.startsWith(regionPrefix)) ?? COMMERCIAL;
}
