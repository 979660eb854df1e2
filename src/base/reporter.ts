import { Chalk, type ChalkInstance } from 'chalk';
import type { Environment } from './environment.ts';
import { redact } from './redact.ts';

export type LogLevel = 'quiet' | 'normal' | 'verbose';

/** Prints tfauth's own messages. Each line of a message is prefixed and redacted. */
export interface Reporter {
  /** A decision, shown under `--verbose`. */
  debug(message: string): void;
  /** Something that tfauth did for the user. */
  note(message: string): void;
  /** Something that tfauth could not do. Each distinct warning is shown once, or only the first on a `topic`. */
  warn(message: string, topic?: string): void;
  /** A failure, shown even under `--quiet`. */
  error(message: string): void;
}

export interface Sink {
  write(text: string): unknown;
  readonly isTTY?: boolean;
}

export type Styles = Readonly<Record<'bold' | 'dim' | 'cyan', (line: string) => string>>;

/** This private-use character marks a style. Outside text that imitates it can only colour one line. */
const MARK = '\u{10fffd}';
const STYLED = new RegExp(`${MARK}(bold|dim|cyan):(.*?)${MARK}:|${MARK}\\w*:`, 'g');
const marked = (style: keyof Styles) => (line: string) => `${MARK}${style}:${line}${MARK}:`;

/** Messages use these styles, because a reporter removes real escape codes. The styles do not nest. */
export const REPORTED: Styles = { bold: marked('bold'), dim: marked('dim'), cyan: marked('cyan') };

export function createReporter(level: LogLevel, sink: Sink, env: Environment): Reporter {
  const chalk = paletteFor(sink, env);
  const warned = new Set<string>();
  const say = (colour: ChalkInstance, message: string) => {
    const lines = paint(printable(redact(message)), chalk).split('\n');
    sink.write(lines.map((line) => `${`${colour('tfauth:')} ${line}`.trimEnd()}\n`).join(''));
  };
  return {
    debug: (message) => level === 'verbose' && say(chalk.dim, message),
    note: (message) => level !== 'quiet' && say(chalk.cyan, message),
    warn(message, topic = message) {
      if (level === 'quiet' || warned.has(topic)) return;
      warned.add(topic);
      say(chalk.yellow, message);
    },
    error: (message) => say(chalk.red.bold, message),
  };
}

function paint(text: string, styles: Styles): string {
  return text.replace(STYLED, (_, style: keyof Styles | undefined, line) =>
    style ? styles[style](line) : '',
  );
}

export function paletteFor(sink: Sink, env: Environment): ChalkInstance {
  const wanted = env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : sink.isTTY === true && env.TERM !== 'dumb';
  return new Chalk({ level: wanted && !env.NO_COLOR ? 1 : 0 });
}

/** Removes control characters and CI commands, so that quoted text cannot control the terminal or a CI runner. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, ' ').replace(/##(?=(vso)?\[)/gi, '## ');
}
