import type { CallContext } from '../http.ts';
import type { Login } from './auth.ts';
import type { Endpoints } from './endpoints.ts';

export interface AccessToken {
  readonly token: string;
  readonly expiresAt: number;
  /** The subscription that the login itself has selected. */
  readonly subscriptionId?: string | undefined;
}

/** A token for one resource. Only the library that the method needs is loaded. */
export async function accessToken(
  login: Login,
  { resource, endpoints }: { resource: string; endpoints: () => Promise<Endpoints> },
  context: CallContext,
): Promise<AccessToken> {
  if (login.method === 'cli') return (await import('./azure-cli.ts')).cliToken(login, resource, context);
  if (login.method === 'managed identity') {
    return (await import('./managed-identity.ts')).managedIdentityToken(login, resource, context);
  }
  const [{ applicationToken }, { authority }] = await Promise.all([import('./entra.ts'), endpoints()]);
  return applicationToken(login, { authority, resource }, context);
}
