// Saves working out the same thing twice.

/** Gives a function that calls `make` again only when the key differs from the last one. */
export function rememberLast<Value>(): (key: string, make: () => Value) => Value {
  let last: { readonly key: string; readonly value: Value } | undefined;
  return (key, make) => {
    if (last?.key !== key) last = { key, value: make() };
    return last.value;
  };
}

/** Gives a function that calls `make` when it is first called, and returns the same value ever after. */
export function once<Value extends object | string>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}
