import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The licence of every package that has a file among these. */
export function thirdPartyNotices(paths) {
  const folders = paths.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const notices = [...new Set(folders)].map((folder) => {
    const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const files = textsIn(folder, /^(licen[cs]e|notice)/i);
    const texts = files.length > 0 ? files : [licenceInReadme(folder) ?? credit(author, license)];
    return [`${name} ${version} (${license})`, ...texts].join('\n\n');
  });
  return `${notices.sort().join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}

function textsIn(folder, names) {
  const files = readdirSync(folder).filter((file) => names.test(file));
  return files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
}

function licenceInReadme(folder) {
  return /^#* *licen[cs]e\s.*copyright.*/ims.exec(textsIn(folder, /^readme/i).join('\n'))?.[0];
}

function credit(author, license) {
  const holder = author?.name ?? author ?? 'its authors';
  return `Copyright ${holder}. It comes with no licence file. Other packages here give the text of ${license}.`;
}
