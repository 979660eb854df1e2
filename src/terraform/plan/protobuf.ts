const VARINT = 0;
const DELIMITED = 2;

/** The bytes of a message's embedded field. Undefined when it is absent, or the message holds what a plan does not. */
export function protobufField(message: Uint8Array, number: number): Uint8Array | undefined {
  const [first] = protobufValues(message, number);
  return typeof first === 'number' ? undefined : first;
}

/** Each value of a field, as a number or as bytes, up to the first thing that a plan would not hold. */
export function* protobufValues(message: Uint8Array, number: number): Generator<Uint8Array | number> {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 0x80) {
      const byte = message[at++] ?? 0;
      value += (byte % 0x80) * scale;
      if (byte < 0x80) return value;
    }
  };
  while (at < message.length) {
    const tag = varint();
    const type = tag % 8;
    const value = varint();
    if (type === DELIMITED) at += value;
    if ((type !== VARINT && type !== DELIMITED) || at > message.length) return;
    if (tag >> 3 === number) yield type === VARINT ? value : message.subarray(at - value, at);
  }
}
