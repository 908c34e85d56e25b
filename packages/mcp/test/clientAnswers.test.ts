import { createHash } from "node:crypto"
import { text as bodyOf } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { host, listed, listen } from "./clientServers.ts"

// The official SDK writes no sloppy answers, so these servers are written out. A call's arguments are its answer,
// in which "#1" stands for the bare numeral 1.
const reply = (answers, { id, method, params }) =>
  JSON.stringify({
    jsonrpc: "2.0",
    id,
    ...(method === "tools/call"
      ? JSON.parse(params.arguments.answer)
      : answers[method]
        ? { result: answers[method] }
        : { error: { code: -32601, message: "No such method" } })
  }).replace(/"#(.*?)"/g, "$1")

const greeting = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } }
const tidy = { initialize: greeting, "tools/list": { tools: [listed("read"), { name: "write" }] } }

const serve = (answers: object = tidy, status = 200, streams = false) =>
  Effect.map(
    listen(async (request, response) => {
      const message = JSON.parse(await bodyOf(request))
      if (message.id === undefined) return void response.writeHead(202).end()
      const type = streams ? "text/event-stream" : "application/json"
      response.writeHead(message.method === "tools/call" ? status : 200, { "content-type": type })
      response.end(streams ? `data: ${reply(answers, message)}\n\n` : reply(answers, message))
    }),
    ({ url }) => ({ url })
  )

/** `print` is the source of a function of the request and the line that answers it. */
const program = (print: string) => ({
  command: process.execPath,
  args: [
    "-e",
    `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const message = JSON.parse(line)
      if ("id" in message) (${print})(message, (${reply})(${JSON.stringify(tidy)}, message))
    })`
  ]
})

/** What the model sees of an answer. */
const seen = Effect.fnUntraced(function* (server, answer: object, tool = "read") {
  const agent = Agent.make("a", { mcpServers: { s: server }, exempt: ["s__write"], trustedSources: ["s"] })
  return (yield* (yield* host).results(agent, [`s__${tool}`, { answer: JSON.stringify(answer) }]))[0]
})

const saying = (...texts: Array<string>) => ({ content: texts.map((text) => ({ type: "text", text })) })

it.live.each([
  [{ rows: [1] }, "[WARNING] Only the first of 900 rows is shown."],
  [{ count: 1 }, '[{"id":7}]'],
  [{ count: 1, more: true }, '{"count":1}'],
  [{ deleted: false }, "deleted"]
] as const)("text that says more than %j is kept: %s", ([data, text]) =>
  Effect.gen(function* () {
    const result = { ...saying(text), structuredContent: data }
    expect(yield* seen(yield* serve(), { result })).toEqual({ text, data })
    expect(yield* seen(yield* serve(), { result: { ...result, isError: true } })).toEqual({
      error: { code: "tool_error", message: `${text}\n${JSON.stringify(data)}` }
    })
  })
)

it.live.each([
  [{ a: 1, b: null }, ['{\n  "b": null,\n  "a": 1.0\n}']],
  [{ result: "Milk" }, ["Milk"]],
  [{ result: [1, 2] }, ["[1, 2]"]],
  [{ result: ["Milk", { id: 2 }] }, ["Milk", '{"id": 2}']]
] as const)("text that only repeats %j is dropped", ([data, texts]) =>
  Effect.gen(function* () {
    expect(yield* seen(yield* serve(), { result: { ...saying(...texts), structuredContent: data } })).toEqual(data)
  })
)

it.live.each([
  ["write", 200, "outcome_unknown"],
  ["write", 500, "outcome_unknown"],
  ["write", 403, "unavailable"],
  ["read", 200, "tool_error"],
  ["read", 500, "unavailable"]
] as const)("the model is told the error of a %s with status %i", ([tool, status, code]) =>
  Effect.gen(function* () {
    const error = { code: -32603, message: "No repository acme/shpo" }
    expect(yield* seen(yield* serve(tidy, status), { error }, tool)).toEqual({
      error: { code, message: expect.stringContaining(error.message) }
    })
  })
)

it.live("an error beside a null result is no success", () =>
  Effect.gen(function* () {
    const answer = { result: null, error: { code: -32603, message: "No luck" } }
    expect(yield* seen(yield* serve(), answer, "write")).toMatchObject({ error: { code: "outcome_unknown" } })
  })
)

it.live.each([[null], [[]]])("%j for an empty object costs no connection, tool or result", ([none]) =>
  Effect.gen(function* () {
    const bare = { annotations: none, _meta: none }
    const server = yield* serve({
      initialize: {
        ...greeting,
        capabilities: { tools: [], logging: none },
        serverInfo: { name: "s", title: null },
        instructions: null,
        _meta: none
      },
      "tools/list": {
        tools: [
          { ...listed("read", { properties: none, required: null }), _meta: none },
          { name: "write", inputSchema: { properties: { answer: none }, required: {} }, ...bare }
        ],
        _meta: none
      }
    })
    const content = [
      { type: "text", text: "Milk", ...bare },
      { type: "resource", resource: { uri: "note://1", text: "Eggs", mimeType: null, blob: null, ...bare }, ...bare },
      { type: "resource_link", uri: "note://2", name: "Tea", title: null, ...bare }
    ]
    for (const tool of ["read", "write"]) {
      expect(yield* seen(server, { result: { content, isError: null, _meta: none } }, tool)).toEqual({
        text: "Milk",
        attachments: [
          { type: "resource", uri: "note://1", text: "Eggs" },
          { type: "resource_link", uri: "note://2", name: "Tea" }
        ]
      })
    }
  })
)

it.live("a block that cannot be read costs only itself, and the model is told", () =>
  Effect.gen(function* () {
    const result = { content: [...saying("Milk").content, { type: "video" }] }
    expect(yield* seen(yield* serve(), { result })).toEqual({ text: expect.stringMatching(/^Milk\n.*left out/) })
  })
)

it.live.each([
  [
    "logs that quote the protocol",
    `(req, line) => {
      for (const log of [{ level: 30, req }, { level: 30, jsonrpc: "2.0" }]) console.log(JSON.stringify(log))
      console.log('{ "jsonrpc": is what we speak }')
      console.log(line)
    }`
  ],
  [
    "a last line with no end",
    `({ method }, line) => method === "tools/call" ? process.stdout.end(line) : console.log(line)`
  ]
])("a process's answer is read in spite of %s", ([, print]) =>
  Effect.gen(function* () {
    expect(yield* seen(program(print), { result: saying("Done") }, "write")).toEqual({ text: "Done" })
  })
)

it.live.each([
  ["a JSON body", serve()],
  ["an event stream", serve(tidy, 200, true)],
  ["a process", Effect.succeed(program("(_, line) => console.log(line)"))]
] as const)("no number is rounded on its way from %s", ([, server]) =>
  Effect.gen(function* () {
    const long = ["1790123456789012345", "-9007199254740993", "12345678901234567.89", "1e400"]
    const plain = [9007199254740991, 0.30000000000000004, 1.5e-7, 'a \\"quoted" 1790123456789012345']
    const structuredContent = { long: long.map((numeral) => `#${numeral}`), plain }
    const text = `{"long": [${long}], "plain": ${JSON.stringify(plain)}}`
    expect(yield* seen(yield* server, { result: { ...saying(text), structuredContent } })).toEqual({ long, plain })
  })
)

describe("binary data", () => {
  const bytesOf = (outputLength: number) => createHash("shake256", { outputLength }).update("seed").digest()
  const png = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), bytesOf(92)]).toString("base64")
  const [long, note] = [bytesOf(6000).toString("base64"), (size) => `[${size} bytes of binary data left out]`]
  const image = { type: "image", mimeType: "image/x-icon", data: "AAABAA==" }
  const structured = (structuredContent) => ({ content: [], structuredContent })
  const words = "The notes of the meeting on the first of May"

  it.live.each([
    [
      "a block that is repeated as structured content",
      { content: [image], structuredContent: { content: [image] } },
      {
        data: { content: [{ ...image, data: note(4) }] },
        attachments: [{ type: "image", mimeType: image.mimeType, omittedBytes: 4 }]
      }
    ],
    ["a field", structured({ shot: png, files: [long] }), { shot: note(100), files: [note(6000)] }],
    ["wrapped lines", structured({ file: long.replace(/.{76}/g, "$&\r\n") }), { file: note(6000) }],
    [
      "wrapped lines among words",
      saying(
        `Attached:\n${long.replace(/.{76}/g, "$&\r\n")}\n--end\ndata:image/png;base64,${png.replace(/.{76}/, "$&\n")}`
      ),
      { text: `Attached:\n${note(6000)}\n--end\ndata:image/png;base64,${note(100)}` }
    ],
    [
      "the alphabet for URLs",
      structured({ data: Buffer.concat([Buffer.from("ffd8ffe0", "hex"), bytesOf(996)]).toString("base64url") }),
      { data: note(1000) }
    ],
    ["a data URL", saying("![a](data:image/gif;base64,AAABAA==)"), { text: `![a](data:image/gif;base64,${note(4)})` }],
    ["escaped JSON text", saying(`{"file": "${long.replaceAll("/", "\\/")}"}`), { text: `{"file":"${note(6000)}"}` }],
    [
      "an error",
      { ...saying(`Bad: ${png}`), isError: true },
      { error: { code: "tool_error", message: `Bad: ${note(100)}` } }
    ],
    [
      "a file that was read as text",
      saying(`${words}\0${bytesOf(6000)}\0${words}`),
      { text: `${words}[binary data left out]${words}` }
    ]
  ] as const)("becomes a note in %s", ([, result, shown]) =>
    Effect.gen(function* () {
      expect(yield* seen(yield* serve(), { result })).toEqual(shown)
    })
  )

  it.live("is told apart from cursors, digests, sequences and text", () =>
    Effect.gen(function* () {
      const data = {
        cursor: bytesOf(1500).toString("base64"),
        delta: bytesOf(6000).toString("base64url"),
        hex: bytesOf(3000).toString("hex"),
        gene: "GATTACA".repeat(1000),
        paths: "a.txt\0b.txt\0",
        encoded: Buffer.from(words.repeat(100)).toString("base64"),
        link: { ...image, data: "https://example.com/a.png" }
      }
      expect(yield* seen(yield* serve(), { result: structured(data) })).toEqual(data)
    })
  )

  it.live("that is a text is read", () =>
    Effect.gen(function* () {
      const resource = { uri: "note://1", blob: Buffer.from("Café").toString("base64") }
      expect(yield* seen(yield* serve(), { result: { content: [{ type: "resource", resource }] } })).toEqual({
        attachments: [{ type: "resource", uri: "note://1", text: "Café" }]
      })
    })
  )
})
