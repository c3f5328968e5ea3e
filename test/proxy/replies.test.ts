import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decode } from "../../src/wire/encodings.ts";
import { createReplyReader } from "../../src/wire/reply-reader.ts";
import { findRoute } from "../../src/wire/route.ts";
import { awsFrame, type Provider, render, sse, zstdStored } from "../support/providers.ts";

const PATHS: Record<Provider, string> = {
  anthropic: "/v1/messages?beta=true",
  vertex: "/v1/projects/p/locations/global/publishers/anthropic/models/claude-opus-5-6:streamRawPredict",
  bedrock: "/model/global.anthropic.claude-opus-5-6/invoke-with-response-stream",
  chat: "/v1/chat/completions",
  deepseek: "/chat/completions",
  responses: "/v1/responses",
};
const PROVIDERS = Object.keys(PATHS) as Provider[];
const CASES = PROVIDERS.flatMap((provider) => [true, false].map((stream) => ({ provider, stream })));

const ENCODERS: [string, (bytes: Buffer) => Buffer][] = [
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["deflate", deflateRawSync],
  ["br", brotliCompressSync],
  ["zstd", zstdStored],
  ["gzip, br", (bytes) => brotliCompressSync(gzipSync(bytes))],
];

function passOf(provider: Provider) {
  const writes = provider === "deepseek" ? { write5m: 0, write1h: 0 } : { write5m: 300, write1h: 4000 };
  return { input: 12, output: 345, read: 56_000, ...writes };
}

function sample(
  provider: Provider,
  stream: boolean,
  text = '漢字 🙂 "usage":{"input_tokens":9} data: [DONE]',
) {
  const usage = { ...passOf(provider), thinking: 67 };
  const tool = { name: "Read", input: { error: { message: "content" } }, id: "call_1" };
  return render(provider, { id: "id_1", model: "served", text, tool, usage }, stream).chunks;
}

function read(path: string, chunks: (Buffer | string)[], { status = 200, encoding = "", step = 1 } = {}) {
  const reader = createReplyReader(findRoute("POST", path)!, status, { "content-encoding": encoding });
  const bytes = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)));
  for (let at = 0; at < bytes.length; at += step) reader.push(bytes.subarray(at, at + step));
  return reader.end();
}

describe.each(CASES)("$provider, streamed: $stream", ({ provider, stream }) => {
  const expected = {
    id: "id_1",
    model: "served",
    usage: { passes: [passOf(provider)], thinkingTokens: 67 },
    finished: true,
    error: undefined,
  };

  test("usage is read one byte at a time, with no content type", () => {
    expect(read(PATHS[provider], sample(provider, stream))).toMatchObject(expected);
  });

  test("usage is read from a copy in any encoding", () => {
    for (const [encoding, encode] of ENCODERS) {
      const bytes = encode(Buffer.concat(sample(provider, stream)));
      expect(read(PATHS[provider], [bytes], { encoding }), encoding).toMatchObject(expected);
    }
  });

  test("a reply that stops half-way is not finished", () => {
    const bytes = Buffer.concat(sample(provider, stream));
    const reply = read(PATHS[provider], [bytes.subarray(0, bytes.length >> 1)]);
    expect(reply).toMatchObject({ finished: false, id: stream ? "id_1" : undefined });
  });
});

describe("Messages", () => {
  const start = (message: object) => sse({ type: "message_start", message: { id: "m", ...message } });

  test("the closing usage replaces the opening one, except with nulls", () => {
    const opening = {
      input_tokens: 5,
      cache_read_input_tokens: 70,
      cache_creation_input_tokens: 20,
      cache_creation: { ephemeral_1h_input_tokens: 20 },
      output_tokens: 1,
      speed: "fast",
    };
    const closing = {
      input_tokens: 8,
      cache_read_input_tokens: null,
      cache_creation_input_tokens: 26,
      output_tokens: 40,
      server_tool_use: { web_search_requests: 2 },
    };
    const reply = read(PATHS.anthropic, [
      start({ usage: opening }),
      sse({ type: "message_delta", usage: { output_tokens: 30 } }),
      sse({ type: "message_delta", usage: closing }),
    ]);
    expect(reply.usage?.passes).toEqual([{ input: 8, output: 40, read: 70, write1h: 20, write5m: 6 }]);
    expect(reply.extras).toMatchObject({ terms: { fast: true }, webSearches: 2 });
  });

  test("says what the server dropped, cleared and missed, and who answered after a fallback", () => {
    const dropped = { path: "messages.1.content.0", reason: "prefix_binding_mismatch" };
    const reply = read(PATHS.anthropic, [
      start({
        model: "first",
        diagnostics: { cache_miss_reason: { type: "tools_changed" } },
        input_transformations: [
          { type: "thinking_dropped", ...dropped },
          { type: "thinking_mismatch_allowed", ...dropped },
        ],
      }),
      sse({
        type: "message_delta",
        input_transformations: null,
        usage: { iterations: [{ type: "fallback_message", model: "second" }] },
        context_management: {
          applied_edits: [{ type: "clear_tool_uses_20250919", cleared_input_tokens: 9 }],
        },
      }),
    ]);
    expect(reply).toMatchObject({
      model: "second",
      droppedThinking: [dropped],
      serverEdits: [{ type: "clear_tool_uses_20250919", tokens: 9 }],
      missReason: "tools_changed",
    });
  });

  test("an error event keeps the usage before it, and its characters", () => {
    const error = sse({ type: "error", error: { type: "overloaded_error", message: "過負荷" } });
    expect(read(PATHS.anthropic, [sample("anthropic", true)[0]!, error])).toMatchObject({
      error: "過負荷",
      finished: false,
      usage: { passes: [{ read: 56_000, output: 1 }] },
    });
  });

  test("reads CRLF lines, comments, unnamed events and a missing last line", () => {
    const text = Buffer.concat(sample("anthropic", true))
      .toString()
      .replaceAll(/^event: .*\n/gm, "");
    const reply = read(PATHS.anthropic, [": hello\n\n", text.trimEnd().replaceAll("\n", "\r\n")]);
    expect(reply).toMatchObject({ finished: true, usage: { passes: [passOf("anthropic")] } });
  });

  test.each(["/v1/messages/count_tokens", "/v1/responses/input_tokens"])("%s is not billed", (path) => {
    const reply = read(path, ['{"input_tokens":50,"usage":{"input_tokens":50}}']);
    expect(reply).toMatchObject({ usage: undefined, finished: true });
  });
});

describe("Bedrock", () => {
  test("the path says whether the profile is regional", () => {
    const regional = (id: string) =>
      read(`/model/${id}/invoke`, sample("bedrock", false)).extras.terms.regional;
    const arn = encodeURIComponent(
      "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-5-6",
    );
    const ids = ["us.anthropic.claude-opus-5-6", arn, "global.anthropic.claude-opus-5-6"];
    expect(ids.map(regional)).toEqual([true, true, false]);
  });

  test("an exception frame is an error", () => {
    const names = { ":message-type": "exception", ":exception-type": "throttlingException" };
    const reply = read(PATHS.bedrock, [
      sample("bedrock", true)[0]!,
      awsFrame(names, { message: "Slow down" }),
    ]);
    expect(reply).toMatchObject({ id: "id_1", error: "Slow down", finished: false });
  });
});

describe("OpenAI", () => {
  const usage = { input_tokens: 100, input_tokens_details: { cached_tokens: 60 }, output_tokens: 7 };

  test.each([
    ["incomplete", null, true],
    ["failed", { message: "Broke" }, false],
  ])("a response that is %s is still billed", (status, error, finished) => {
    const response = { id: "r", status, error, usage };
    for (const bytes of [sse({ type: `response.${status}`, response }), JSON.stringify(response)]) {
      expect(read(PATHS.responses, [bytes])).toMatchObject({
        finished,
        error: error?.message,
        usage: { passes: [{ input: 40, read: 60, output: 7 }] },
      });
    }
  });

  test("an error in a stream is read", () => {
    expect(read(PATHS.responses, [sse({ type: "error", message: "Broke" })]).error).toBe("Broke");
    const chunks = [sample("chat", true)[0]!, sse({ error: { message: "Broke" } }), "data: [DONE]\n\n"];
    expect(read(PATHS.chat, chunks)).toMatchObject({ error: "Broke", finished: false });
  });

  test("a chat stream without usage has none", () => {
    const reply = read(PATHS.chat, sample("chat", true).toSpliced(-2, 1));
    expect(reply).toMatchObject({ id: "id_1", usage: undefined, finished: true });
  });

  test("blank lines before a body are passed over", () => {
    expect(read(PATHS.deepseek, ["\n\n", ...sample("deepseek", false)]).finished).toBe(true);
  });
});

test.each([
  '{"type":"error","error":{"type":"invalid_request_error","message":"No good"}}',
  '[{"error":{"code":400,"message":"No good"}}]',
  '{"message":"No good"}',
  '{"detail":"No good"}',
  "No good\n",
])("the message of the error body %s is read", (body) => {
  const reply = read(PATHS.anthropic, [body], { status: 400 });
  expect(reply).toMatchObject({ error: "No good", finished: false, usage: undefined });
});

describe("encodings", () => {
  test.each(ENCODERS.slice(0, 5))(
    "a %s stream that was cut short gives its opening usage",
    (encoding, encode) => {
      const noise = Array.from({ length: 2000 }, (_, i) => (i * i * 7919).toString(36)).join(" ");
      const bytes = encode(Buffer.concat(sample("anthropic", true, noise)));
      const reply = read(PATHS.anthropic, [bytes.subarray(0, bytes.length >> 1)], { encoding });
      expect(reply).toMatchObject({ finished: false, usage: { passes: [{ read: 56_000 }] } });
    },
  );

  test.each(ENCODERS)("%s is decoded only whole and within bounds", (encoding, encode) => {
    const plain = Buffer.alloc(300_000, "lagan");
    const bytes = encode(plain);
    const codings = encoding.split(", ");
    expect(decode(bytes, codings, { maxBytes: 300_000, partial: false })?.equals(plain)).toBe(true);
    expect(decode(bytes, codings, { maxBytes: 299_999, partial: false })).toBeUndefined();
    expect(decode(bytes.subarray(0, -5), codings, { maxBytes: 300_000, partial: false })).toBeUndefined();
  });

  test("reads the output of the zstd program", () => {
    const bytes = Buffer.from(
      "KLUv/QRYdAAAMGxhZ2FuIAEA9//JSxFMAAAIZwEA/P85EAJNAAAIbgEA3BMdCAGYeKlZ",
      "base64",
    );
    const plain = decode(Buffer.concat([bytes, bytes]), ["zstd"], { maxBytes: 1 << 24, partial: false });
    expect(plain?.toString()).toBe("lagan ".repeat(100_000));
  });

  test("a zstd frame that asks for a huge window is not decoded", () => {
    const frame = zstdStored(Buffer.from("small"));
    const frames = Buffer.concat([frame, Buffer.from(frame).fill(0xa0, 5, 6)]);
    expect(decode(frames, ["zstd"], { maxBytes: 1 << 24, partial: true })).toBeUndefined();
  });
});

test("an endless event is given up, and what came before it is kept", () => {
  const reader = createReplyReader(findRoute("POST", PATHS.anthropic)!, 200, {});
  const [first, ...rest] = sample("anthropic", true);
  const megabyte = Buffer.alloc(1 << 20, "x");
  const endless = [Buffer.from("data: "), ...Array<Buffer>(70).fill(megabyte), Buffer.from("\n\n")];
  for (const chunk of [first!, ...endless, ...rest]) reader.push(chunk);
  expect(reader.end()).toMatchObject({ id: "id_1", finished: false });
});

test("however a reply is damaged or divided, it reads as it does in one piece", () => {
  const damage = fc.record({ at: fc.nat(4000), cut: fc.nat(50), bytes: fc.uint8Array({ maxLength: 20 }) });
  const property = fc.property(
    fc.constantFrom(...CASES),
    fc.array(damage, { maxLength: 3 }),
    fc.integer({ min: 1, max: 500 }),
    fc.constantFrom("", "", "", "gzip", "br", "zstd", "unheard-of"),
    ({ provider, stream }, damages, step, encoding) => {
      const bytes = damages.reduce(
        (whole, { at, cut, bytes }) =>
          Buffer.concat([whole.subarray(0, at), bytes, whole.subarray(at + cut)]),
        Buffer.concat(sample(provider, stream)),
      );
      const inPieces = read(PATHS[provider], [bytes], { encoding, step });
      expect(inPieces).toEqual(read(PATHS[provider], [bytes], { encoding, step: bytes.length }));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("fields of any type are tolerated", () => {
  const type = fc.constantFrom("message_start", "message_delta", "response.completed", "error");
  const property = fc.property(
    fc.constantFrom(...PROVIDERS),
    type,
    fc.jsonValue(),
    (provider, type, value) => {
      const fields = { id: value, usage: value, input_transformations: value, choices: value };
      const event = sse({ type, ...fields, message: fields, response: fields });
      expect(read(PATHS[provider], [event], { step: 64 }).usage).toBeUndefined();
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});
