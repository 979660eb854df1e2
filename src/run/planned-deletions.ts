import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';

const HEADING = /^ {2}# (.+?) (?:is tainted, so (?:it )?)?(?:will be destroyed|(?:must|will) be replaced)/;
const SUMMARY = /^(?:Plan: \d|No changes\.|Changes to Outputs:|\{.*"type":"change_summary")/;
const jsonLine = z.object({
  type: z.literal('planned_change'),
  change: z.object({ resource: z.object({ addr: z.string() }), action: z.enum(['delete', 'replace']) }),
});
const MAX_LINE_LENGTH = 64 * 1024;

/** Finds the Helm releases that a plan deletes or replaces, as Terraform prints it. */
export class PlannedDeletions {
  readonly #decoder = new StringDecoder();
  #partial = '';
  /** Whether the plan has been summed up, and so planning is over. */
  isComplete = false;

  read(chunk: Buffer): string[] {
    const lines = (this.#partial + this.#decoder.write(chunk)).split('\n');
    this.#partial = lines.pop()?.slice(0, MAX_LINE_LENGTH) ?? '';
    this.isComplete ||= lines.some((line) => SUMMARY.test(stripVTControlCharacters(line)));
    return lines
      .filter((line) => line.includes('helm_release.'))
      .flatMap((line) => {
        const address = line.startsWith('{')
          ? jsonLine.safeParse(parseJson(line)).data?.change.resource.addr
          : HEADING.exec(stripVTControlCharacters(line))?.[1];
        return address ?? [];
      });
  }
}
