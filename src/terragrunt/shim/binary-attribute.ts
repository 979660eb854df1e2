import { basename } from 'node:path';
import { readOptional } from '../../base/files/index.ts';
import { configFilesAround } from '../folders.ts';

/** A `terraform_binary` attribute. */
export interface BinaryAttribute {
  readonly file: string;
  /** Undefined for an expression, which only Terragrunt can evaluate. */
  readonly value: string | undefined;
}

const ATTRIBUTE = /(?:^[ \t]*terraform_binary[ \t]*=|"terraform_binary"\s*:)\s*(?:"([^"$%\\]+)")?/m;

export function findBinaryAttributes(root: string): BinaryAttribute[] {
  return configFilesAround(root).flatMap((file) => {
    const found = ATTRIBUTE.exec(readOptional(file));
    return found ? { file, value: found[1] } : [];
  });
}

/** Whether the attribute may name a program by its path, which the shims on the PATH do not intercept. */
export function mayBypass({ value }: BinaryAttribute): boolean {
  return value === undefined || (isPath(value) && !isTfauth(value));
}

export function isPath(program: string): boolean {
  return /[/\\]/.test(program);
}

export function isTfauth(program: string): boolean {
  return /^tfauth(\.\w+)?$/.test(basename(program));
}
