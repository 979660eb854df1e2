import { serve } from './serve.ts';

/** Terraform's `http` state backend, with locking. */
export async function startHttpBackend() {
  let lock: string | undefined;
  let beforeLock: (() => void) | undefined;
  const server = await serve(({ method, body }) => {
    if (method === 'LOCK') {
      beforeLock?.();
      beforeLock = undefined;
      if (lock) return { status: 423, body: lock };
      lock = body;
    }
    if (method === 'UNLOCK') lock = undefined;
    if (method === 'POST') backend.state = body;
    return method === 'GET' ? { status: backend.state ? 200 : 204, body: backend.state } : { body: '' };
  });
  const addresses = ['address', 'lock_address', 'unlock_address'].map((name) => `${name} = "${server.url}"`);
  const backend = {
    close: server.close,
    configuration: `terraform {\n backend "http" {\n${addresses.join('\n')}\n}\n}\n`,
    state: '',
    /** Lets another run act just before the next one asks for the lock. */
    beforeNextLock(event: () => void) {
      beforeLock = event;
    },
    lockAsAnother() {
      lock = JSON.stringify({ ID: 'another-run', Operation: 'OperationTypeApply' });
    },
    unlock() {
      lock = undefined;
    },
  };
  return backend;
}
