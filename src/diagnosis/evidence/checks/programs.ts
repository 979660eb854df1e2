import { isSameHost } from '../../../kubernetes/api.ts';
import type { ToolCall } from '../../../live/broker/session.ts';
import type { Diagnostic } from '../../../terraform/output/diagnostic.ts';
import { adviceValuesIn } from '../../advice-values.ts';

const MAX_SUSPECTS = 5;

/** The calls of kubectl or helm that a failed program can have made, the latest first. */
export function callsBehind(error: Diagnostic, calls: readonly ToolCall[]): ToolCall[] {
  const { quotedCause = '', host } = adviceValuesIn(error);
  if (!/^(?:kubernetes-(?:unauthorized|forbidden)|exec-plugin)$/.test(quotedCause)) return [];
  const text = `${error.summary} ${error.detail}`;
  const isNamed = ({ program }: ToolCall) => new RegExp(`\\b${program}\\b`).test(text);
  const atHost = calls.filter(({ access }) => !host || isSameHost(access.host, host));
  // A script's name does not show which of the two it ran.
  return (atHost.some(isNamed) ? atHost.filter(isNamed) : atHost).slice(-MAX_SUSPECTS).reverse();
}
