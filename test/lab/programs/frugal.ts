/** Makes a Go program spend less processor time, when dozens of them share a few cores. */
export const FRUGAL_GO = { GOGC: '800', GOMEMLIMIT: '900MiB', GOMAXPROCS: '1' };
