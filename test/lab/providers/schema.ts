/**
 * The types that the lab's cloud providers offer. Terraform decodes a provider's whole schema in every command,
 * and the whole has thousands of types. Add one here when a test needs it.
 */
const OFFERED =
  /^(aws_(eks_|caller_identity|partition|region)|google_(client_|container_cluster|service_account_access_token)|azurerm_(client_config|kubernetes_cluster$))/;

/** For each call that asks for schemas, the fields of its answer that map a type's name to one. */
export const SCHEMA_FIELDS: Readonly<Record<string, readonly number[]>> = {
  GetSchema: [2, 3, 8, 9, 11],
  GetProviderSchema: [2, 3, 8, 9, 11],
  GetResourceIdentitySchemas: [1],
};

const GRPC_PREFIX_BYTES = 5;
const LENGTH_DELIMITED = 2;

/** A gRPC message without the types that are not offered. The others stay byte for byte. */
export function trimSchemas(message: Buffer, maps: readonly number[], offered = OFFERED): Buffer {
  const isOffered = (entry: Buffer) => offered.test(String(fieldsOf(entry)[0]?.content));
  const kept = fieldsOf(message.subarray(GRPC_PREFIX_BYTES))
    .filter(({ number, content }) => !maps.includes(number) || isOffered(content))
    .map(({ whole }) => whole);
  const trimmed = Buffer.concat([Buffer.alloc(GRPC_PREFIX_BYTES), ...kept]);
  trimmed.writeUInt32BE(trimmed.length - GRPC_PREFIX_BYTES, 1);
  return trimmed;
}

/** The fields of a protobuf message that holds only strings and messages. */
function fieldsOf(message: Buffer) {
  let at = 0;
  function varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = message.readUInt8(at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
  const fields = [];
  while (at < message.length) {
    const start = at;
    const tag = varint();
    if ((tag & 7) !== LENGTH_DELIMITED) throw new Error(`A schema has a field of wire type ${tag & 7}`);
    const length = varint();
    at += length;
    fields.push({
      number: tag >> 3,
      content: message.subarray(at - length, at),
      whole: message.subarray(start, at),
    });
  }
  return fields;
}
