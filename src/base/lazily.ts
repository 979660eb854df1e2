/** Makes a value when it is first asked for. For schemas that most runs never use, and that are slow to build. */
export function lazily<Value extends object>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
