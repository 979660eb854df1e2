import { isSameHost } from '../../../kubernetes/api.ts';
import type { ToolCall } from '../../../live/broker/session.ts';
import type { Diagnostic } from '../../../terraform/output/diagnostic.ts';
import { adviceValuesIn } from '../../advice-values.ts';

const MAX_SUSPECTS = 5;

/**
 * The calls of kubectl or helm that a failed program can have made, the latest first. A call that is written out in
 * the command of another of the run's `errors`, and not in this one's, is that program's.
 */
export function callsBehind(
  error: Diagnostic,
  calls: readonly ToolCall[],
  errors: readonly Diagnostic[] = [],
): ToolCall[] {
  const { quotedCause = '', host } = adviceValuesIn(error);
  if (!/^(?:kubernetes-(?:unauthorized|forbidden)|exec-plugin)$/.test(quotedCause)) return [];
  const text = `${error.summary} ${error.detail}`;
  const isNamed = ({ program }: ToolCall) => new RegExp(`\\b${program}\\b`).test(text);
  const [own, all] = [commandWordsOf(error), errors.map(commandWordsOf)];
  const mayBeOwn = ({ program, operands }: ToolCall) =>
    operands.some((words) => {
      const isIn = (command: Set<string>) => [program, ...words].every((word) => command.has(word));
      return isIn(own) || !all.some(isIn);
    });
  const possible = calls.filter((call) => (!host || isSameHost(call.access.host, host)) && mayBeOwn(call));
  // A script's name does not show which of the two it ran.
  return (possible.some(isNamed) ? possible.filter(isNamed) : possible).slice(-MAX_SUSPECTS).reverse();
}

function commandWordsOf({ summary, detail }: Diagnostic): Set<string> {
  const [, command = ''] =
    /Error running command '(.*?)':\s+exit\s+status/s.exec(`${summary} ${detail}`) ?? [];
  return new Set(command.split(/[\s"';&|()]+/));
}
