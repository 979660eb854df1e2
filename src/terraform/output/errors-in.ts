import type { Diagnostic } from './diagnostic.ts';
import { OutputParser } from './parser.ts';

/** The errors in the whole output of a command. */
export function errorsIn(output: string): Diagnostic[] {
  const errors: Diagnostic[] = [];
  const parser = new OutputParser({
    diagnostic: (found) => found.severity === 'error' && errors.push(found),
  });
  parser.write(Buffer.from(output));
  parser.end();
  return errors;
}
