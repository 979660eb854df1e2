const VARINT = 0;
const DELIMITED = 2;

/** The bytes of a message's embedded field. Undefined when it is absent, or the message holds what a plan does not. */
export function protobufField(message: Uint8Array, number: number): Uint8Array | undefined {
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
    if (type !== VARINT && type !== DELIMITED) return undefined;
    const value = varint();
    if (type === VARINT) continue;
    at += value;
    if (tag >> 3 === number) return at <= message.length ? message.subarray(at - value, at) : undefined;
  }
  return undefined;
}
