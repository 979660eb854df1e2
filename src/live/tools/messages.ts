import type { Environment } from '../../base/environment.ts';
import type { Program, ToolCommand } from './command-line.ts';

/** A file as the shim read it, since a pipe can be read only there and only once. */
export interface GivenFile {
  readonly path: string;
  readonly text: string;
  readonly isPiped: boolean;
}

/** What the shim tells the run about a call that is about to start. */
export interface CallRequest extends Pick<ToolCommand, 'command' | 'operands' | 'options'> {
  readonly program: Program;
  readonly pid: number;
  readonly env: Environment;
  readonly cwd: string;
  readonly kubeconfigs: readonly GivenFile[];
  /** The text of the CA file that a flag or a variable names. */
  readonly ca?: string | undefined;
}

/** The variables that take the place of the call's token and kubeconfig, or null to leave the call as it is. */
export type CallReply = Readonly<Record<string, string>> | null;
