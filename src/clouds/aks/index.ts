import { HOUR } from '../../base/duration.ts';
import type { Cloud } from '../cloud.ts';
import { IDENTITY_ARGUMENTS } from './arguments.ts';
import { readToken, TOKEN_PATTERN } from './token.ts';

export const aks: Cloud = {
  name: 'aks',
  tokenPattern: TOKEN_PATTERN,
  tokenLifetime: HOUR,
  providerTypes: ['azurerm'],
  identityArguments: IDENTITY_ARGUMENTS,
  // azurerm has no data source for an Entra token, so a block gets one only from a program or a variable.
  tokenSources: [],
  clusterTypes: ['azurerm_kubernetes_cluster', 'azurerm_kubernetes_automatic_cluster'],
  grantTypes: ['azurerm_role_assignment', 'azuread_group_member'],
  read: readToken,
  pin(entry) {
    const { subscriptionId, tenantId, clientId, environment, resourceGroup } =
      entry.cloud === 'aks' ? entry : {};
    const given = { subscription_id: subscriptionId, tenant_id: tenantId, client_id: clientId, environment };
    return {
      arguments: Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
      cluster: { name: entry.name, host: entry.host, location: resourceGroup },
      choosesPrincipal: clientId !== undefined,
    };
  },
  load: async () => (await import('./client.ts')).aksClient,
};
