import { expect, test } from 'vitest';
import { ALL_CLOUDS } from '../../../src/clouds/registry.ts';
import { fallbackIdentities } from '../../../src/live/providers/token-source.ts';
import { configure } from '../../terraform/configure.ts';

test.for([
  [300, 301],
  [320, 1],
])(
  'with %i aliases of a cloud provider, an untraced token has %i identities',
  async ([aliases, identities]) => {
    const blocks = Array.from({ length: aliases }, (_, at) => `provider "aws" { alias = "a${at}" }\n`);
    const found = fallbackIdentities(await configure(`${blocks.join('')}provider "aws" {}`), ALL_CLOUDS);
    expect([found.length, found[0].role]).toEqual([identities, 'default']);
  },
);
