/** Makes a value when it is first asked for. For what is slow to make, and most runs never use. */
export function lazily<Value extends object>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
