/** Further versions for a story that every run covers on others. `npm test` has no time for them. */
export function repeats<const Version>(...versions: Version[]): Version[] {
  return process.env.TFAUTH_TEST_ALL_VERSIONS ? versions : [];
}
