import { serve } from './serve.ts';

/** Terraform's `http` state backend, with locking. */
export async function startHttpBackend() {
  let lock: string | undefined;
  let beforeLock: (() => void) | undefined;
  let accepted: Promise<void> | undefined;
  const server = await serve(async ({ method, body }) => {
    if (backend.failing.has(method)) return { status: 400, body: '' };
    if (method === 'GET' && backend.failingReads-- > 0) return { status: 400, body: '' };
    if (method === 'LOCK') {
      beforeLock?.();
      beforeLock = undefined;
      if (lock) return { status: 423, body: lock };
      lock = body;
    }
    if (method === 'UNLOCK') lock = undefined;
    if (method === 'POST') {
      backend.isSaving = true;
      await accepted;
      backend.state = body;
    }
    return method === 'GET' ? { status: backend.state ? 200 : 404, body: backend.state } : { body: '' };
  });
  const addresses = ['address', 'lock_address', 'unlock_address'].map((name) => `${name} = "${server.url}"`);
  const backend = {
    close: server.close,
    configuration: `terraform {\n backend "http" {\n${addresses.join('\n')}\n}\n}\n`,
    state: '',
    /** The HTTP methods that it answers with an error. */
    failing: new Set<string>(),
    /** How many of the next reads fail. */
    failingReads: 0,
    /** Whether a run has begun to write state. */
    isSaving: false,
    get isLocked() {
      return lock !== undefined;
    },
    /** Empties it, and takes state only after `accept`, which keeps a stopping run alive. */
    resetAndHold() {
      lock = undefined;
      Object.assign(backend, { state: '', isSaving: false });
      accepted = new Promise((resolve) => {
        backend.accept = resolve;
      });
    },
    accept() {},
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
