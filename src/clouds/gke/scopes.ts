const PREFIX = 'https://www.googleapis.com/auth/';

/** gcloud's short names that are not simply the end of the scope's URL. */
const ALIASES: ReadonlyMap<string, string> = new Map([
  ['cloud-source-repos', 'source.full_control'],
  ['cloud-source-repos-ro', 'source.read_only'],
  ['compute-ro', 'compute.readonly'],
  ['compute-rw', 'compute'],
  ['logging-write', 'logging.write'],
  ['monitoring-read', 'monitoring.read'],
  ['monitoring-write', 'monitoring.write'],
  ['service-control', 'servicecontrol'],
  ['service-management', 'service.management.readonly'],
  ['sql', 'sqlservice'],
  ['sql-admin', 'sqlservice.admin'],
  ['storage-full', 'devstorage.full_control'],
  ['storage-ro', 'devstorage.read_only'],
  ['storage-rw', 'devstorage.read_write'],
  ['trace', 'trace.append'],
  ['useraccounts-ro', 'cloud.useraccounts.readonly'],
  ['useraccounts-rw', 'cloud.useraccounts'],
  ['userinfo-email', 'userinfo.email'],
]);
const UNCHANGED = ['bigquery', 'cloud-platform', 'datastore', 'monitoring', 'pubsub', 'taskqueue'];

/** The scope that google_service_account_access_token asks for, given a URL or a short name. */
export function fullScope(scope: string): string {
  const name = UNCHANGED.includes(scope) ? scope : ALIASES.get(scope);
  return name ? PREFIX + name : scope;
}
