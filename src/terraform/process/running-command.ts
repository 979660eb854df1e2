import { parentOfDescendant } from '../../base/process/tree.ts';

/** The user's Terraform while it runs. A version manager may have started it, and may not pass signals on. */
export class RunningCommand {
  #terraform: number | undefined;
  #suspended: { pid: number; callers: number } | undefined;

  constructor(private readonly child: number) {}

  interrupt(): void {
    sendSignal('SIGINT', this.pid());
  }

  /** Suspends Terraform until every caller has called what this returns. */
  suspend(): () => void {
    const suspended = this.#suspended ?? { pid: this.pid(), callers: 0 };
    this.#suspended = suspended;
    if (suspended.callers++ === 0) sendSignal('SIGSTOP', suspended.pid);
    return () => {
      if (--suspended.callers > 0) return;
      this.#suspended = undefined;
      sendSignal('SIGCONT', suspended.pid);
    };
  }

  /** Terraform is the process that starts the providers. */
  pid(): number {
    this.#terraform ??= parentOfDescendant(this.child, 'terraform-provider-');
    return this.#terraform ?? this.child;
  }
}

export function sendSignal(name: NodeJS.Signals, ...pids: readonly number[]): void {
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch {
      // The process has already ended.
    }
  }
}
