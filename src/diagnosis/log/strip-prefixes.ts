import * as z from 'zod/mini';
import { TF_LOG, withoutEscapes } from '../../terraform/output/line-reader.ts';

/** A line of a log, without what CI, Terragrunt, a console or Markdown put around it. */
export interface LogLine {
  readonly text: string;
  /** Terraform's own two streams under Terragrunt, Terragrunt's messages, and everything else. */
  readonly source: 'stdout' | 'stderr' | 'terragrunt' | 'plain';
  readonly unit?: string | undefined;
  readonly quoted?: boolean;
  /** The container that printed it, in a log of docker compose. */
  readonly service?: string | undefined;
}

/** Colour codes whose escape character was lost or spelt out, and byte order marks of joined files. */
const STRAY_CODES =
  /(?:[←␛\uFFFD]|\^\[|\\(?:u001[bB]|033|x1[bB]|e))?\[(?:\d\d?(?:;\d{1,3}){0,5}m(?!\d+s)|0K)|[\0\uFEFF]/g;
const JENKINS_NOTE = /ha:\/{4}[\w+/=]+/g;

const TIME = String.raw`(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?`;
const PREFIXES = [
  // `gh run view --log` names the job and the step.
  String.raw`[^\t]{1,200}\t[^\t]{1,200}\t(?=\d{4}-)`,
  // GitLab follows the time with the stream.
  String.raw`${TIME} [\da-f]{2}[OE](?:[ +]|$)`,
  String.raw`(?:${TIME}|\[${TIME}\])(?:\s|$)`,
  String.raw`##\[(?:error|warning)\]`,
  // PowerShell names the program on the first line of its stderr.
  String.raw`(?:terraform|tofu|terragrunt|tfauth)(?:\.exe)? : `,
  '(>) ?',
  // docker compose names the service.
  String.raw`([a-zA-Z\d][\w.-]{0,100}) +\|(?: |$)`,
];
const PREFIX = new RegExp(`^ {0,4}(?:${PREFIXES.join('|')})`);
const MAX_PREFIXES = 8;

const TERRAGRUNT =
  /^ ?(?:(STDOUT|STDERR) (?:\[(.+?)\] )?(?:\S+:(?: |$))?|(?:ERROR|WARN|INFO|DEBUG|TRACE) +(?:\[(.+?)\] )?)/;
const KEY_VALUE = /^time=\S+ level=(\w+) (?:prefix=(.+?) )?(?:(?:tf-path|binary)=\S+ )?msg=/;
const UNIT_ONLY = /^\[([^\]{"]+)\](?: |$)/;
const jsonRecord = z.object({ level: z.string(), msg: z.string(), 'working-dir': z.optional(z.string()) });

/** `│`, `╷`, `╵` and `├` in UTF-8, as read by a console in code page 437, 850, 866, 1252 or Latin-1. */
const MANGLED: readonly (readonly [RegExp, string])[] = [
  [/Γöé|Ôöé|тФВ|â”‚|â\x94\x82/g, '│'],
  [/Γò╖|ÔòÀ|тХ╖|â•·|â\x95·/g, '╷'],
  [/Γò╡|ÔòÁ|тХ╡|â•µ|â\x95µ/g, '╵'],
  [/Γö£|Ôö£|тФЬ|â”œ|â\x94\x9c/g, '├'],
];
/** Where the characters are lost, `│`, `╷` and `╵` cannot be told apart, and the box is read as plain text. */
const LOST_GUTTER = /^(?:[?\uFFFD]{1,3}|\|)(?: |$)/;

/** Returns one line as a rule, none for a debug line, and several for a record of Terragrunt's JSON log. */
export function stripPrefixes(raw: string): LogLine[] {
  let text = repair(raw);
  let quoted = false;
  let service: string | undefined;
  for (let count = 0; count < MAX_PREFIXES; count++) {
    if (TF_LOG.test(text)) return [];
    const prefix = PREFIX.exec(text);
    if (!prefix) break;
    quoted ||= prefix[1] !== undefined;
    service ??= prefix[2];
    text = text.slice(prefix[0].length);
  }
  if (text.startsWith('{"time":')) return fromJson(text);

  const [prefix = '', level, unit] = terragruntPrefix(text);
  return [
    {
      text: text.slice(prefix.length).replace(LOST_GUTTER, ''),
      source: sourceOf(level),
      unit,
      quoted,
      service,
    },
  ];
}

function repair(raw: string): string {
  const text = withoutEscapes(raw)
    .replace(JENKINS_NOTE, '')
    .replace(STRAY_CODES, '')
    .replaceAll('\u00a0', ' ');
  return /[ΓÔтâ]/.test(text)
    ? MANGLED.reduce((line, [wrong, right]) => line.replace(wrong, right), text)
    : text;
}

function terragruntPrefix(text: string): (string | undefined)[] {
  const pretty = TERRAGRUNT.exec(text);
  if (pretty) return [pretty[0], pretty[1] ?? 'info', pretty[2] ?? pretty[3]];
  const [prefix, unit] = UNIT_ONLY.exec(text) ?? [];
  return prefix === undefined ? (KEY_VALUE.exec(text) ?? []) : [prefix, 'stderr', unit];
}

function sourceOf(level: string | undefined): LogLine['source'] {
  const name = level?.toLowerCase();
  if (name === undefined) return 'plain';
  return name === 'stdout' || name === 'stderr' ? name : 'terragrunt';
}

function fromJson(line: string): LogLine[] {
  try {
    const { level, msg, 'working-dir': unit } = jsonRecord.parse(JSON.parse(line));
    const source = sourceOf(level);
    return msg
      .replace(/\n$/, '')
      .split('\n')
      .map((text, index) =>
        source === 'terragrunt' && index > 0 ? { text, source: 'plain' } : { text, source, unit },
      );
  } catch {
    return [];
  }
}
