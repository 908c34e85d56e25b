import { text as bodyOf } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { host, listed, listen } from "./clientServers.ts"

// The official SDK writes no sloppy answers, so these servers are written out. A call's arguments are its answer.
const reply = (answers, { id, method, params }) =>
  JSON.stringify({
    jsonrpc: "2.0",
    id,
    ...(method === "tools/call"
      ? JSON.parse(params.arguments.answer)
      : answers[method]
        ? { result: answers[method] }
        : { error: { code: -32601, message: "No such method" } })
  })

const greeting = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } }
const tidy = { initialize: greeting, "tools/list": { tools: [listed("read"), { name: "write" }] } }

const serve = (answers: object = tidy, status = 200) =>
  Effect.map(
    listen(async (request, response) => {
      const message = JSON.parse(await bodyOf(request))
      if (message.id === undefined) return void response.writeHead(202).end()
      response.writeHead(message.method === "tools/call" ? status : 200, { "content-type": "application/json" })
      response.end(reply(answers, message))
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
  const agent = Agent.make("a", { mcpServers: { s: server }, exempt: ["s__write"] })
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
