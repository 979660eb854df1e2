import { TfauthError } from '../../base/errors.ts';
import { parseGoBoolean } from '../../base/text.ts';

/** Typed access to a provider block's values. As in the provider, null and empty mean unset. */
export class Arguments {
  constructor(
    private readonly values: object,
    private readonly prefix = '',
  ) {}

  text(name: string): string | undefined {
    const value = this.#get(name);
    return value === undefined ? undefined : this.#scalar(name, value, 'a string');
  }

  flag(name: string): boolean | undefined {
    const value = this.#get(name);
    if (value === undefined) return undefined;
    const flag = parseGoBoolean(this.#scalar(name, value, 'true or false'));
    if (flag !== undefined) return flag;
    throw this.invalid(name, 'true or false');
  }

  list(name: string): string[] {
    return this.#items(name).map((item) => this.#scalar(name, item, 'a list of strings'));
  }

  map(name: string): [key: string, value: string][] {
    const value = this.#get(name) ?? {};
    if (typeof value !== 'object' || Array.isArray(value)) throw this.invalid(name, 'a map of strings');
    return Object.entries(value)
      .filter(([, item]) => item !== null)
      .map(([key, item]) => [key, this.#scalar(name, item, 'a map of strings')]);
  }

  blocks(name: string): Arguments[] {
    return this.#items(name).map((item) => {
      if (typeof item !== 'object') throw this.invalid(name, 'a block');
      return new Arguments(item, `${this.prefix}${name}.`);
    });
  }

  /** The value is not quoted, since it may be a secret. */
  invalid(name: string, expected: string): TfauthError {
    return new TfauthError(`the aws provider's ${this.prefix}${name} must be ${expected}`);
  }

  #get(name: string): NonNullable<unknown> | undefined {
    const value: unknown = Reflect.get(this.values, name);
    return value === null || value === '' ? undefined : value;
  }

  #items(name: string): NonNullable<unknown>[] {
    return [this.#get(name)].flat().filter((item) => item !== undefined && item !== null);
  }

  #scalar(name: string, value: unknown, expected: string): string {
    if (typeof value === 'object') throw this.invalid(name, expected);
    return String(value);
  }
}
