import { expect, test } from 'vitest';
import { Declarations } from '../../../src/run/helm/declarations.ts';
import { sourcesOf } from '../support.ts';

const WEB = 'resource "helm_release" "web" {}';
const CALL = 'module "site" { source = "./site" }';

test.for([
  ['helm_release.web[0]', WEB, true],
  ['helm_release.web', `locals { glob = "a/*" }\nresource helm_release web {}\n/* done */`, true],
  ['helm_release.web', '{ "resource": { "helm_release": { "web": {} } } }', true],
  ['helm_release.web', `# ${WEB}`, false],
  ['helm_release.web', `/*\n${WEB}\n*/`, false],
  ['helm_release.web', 'resource "helm_release" "web2" {}', false],
  ['helm_release.web', CALL, false],
  ['module.site["a.b"].helm_release.web', CALL, true],
  ['module.site.helm_release.web', `// ${CALL}\n${WEB}`, false],
])('%s may be declared by the root %j: %s', ([address, root, expected]) => {
  expect(new Declarations(sourcesOf({ '': root, site: WEB })).mayHave(address)).toBe(expected);
});
