// A body of JSON followed by columns of numbers, which load from the disk without parsing.

/** The JSON is padded, so that the columns after it are aligned to `alignBytes`. */
export function pack(value: unknown, columns: readonly ArrayBufferView[], alignBytes = 4): Buffer {
  const json = Buffer.from(JSON.stringify(value));
  const start = Buffer.alloc(Math.ceil((4 + json.length) / alignBytes) * alignBytes, " ");
  start.writeUInt32LE(start.length - 4);
  json.copy(start, 4);
  return Buffer.concat([
    start,
    ...columns.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength)),
  ]);
}

export function unpack(body: Buffer): { readonly json: string; readonly columns: Buffer } {
  const end = body.length < 4 ? 0 : 4 + body.readUInt32LE(0);
  return { json: body.toString("utf8", 4, end), columns: body.subarray(end) };
}
