/** The programs that tfauth answers for when they are missing, each with the words that ask it for a token. */
export const PROGRAMS = {
  aws: ['eks', 'get-token'],
  'aws-iam-authenticator': ['token'],
  'gke-gcloud-auth-plugin': [],
  kubelogin: ['get-token'],
} as const satisfies Record<string, readonly string[]>;

export type Program = keyof typeof PROGRAMS;

/** The program, if this command line asks one of them for a token. Flags may stand before and between its words. */
export function tokenProgramOf([command = '', ...args]: readonly string[]): Program | undefined {
  if (!Object.hasOwn(PROGRAMS, command)) return undefined;
  const program = command as Program;
  return PROGRAMS[program].every((word) => args.includes(word)) ? program : undefined;
}

/** `aws eks get-token`. */
export function commandOf(program: Program): string {
  return [program, ...PROGRAMS[program]].join(' ');
}

export function describeStandIn(program: Program): string {
  return `${program} is not installed, so tfauth answers for \`${commandOf(program)}\``;
}
