import { text } from "node:stream/consumers"
import { expect, it } from "@effect/vitest"
import { Ajv2020 } from "ajv/dist/2020.js"
import { Effect } from "effect"
import { Agent } from "effect-spec-agents/agent"
import { McpToolset } from "effect-spec-agents/mcp"
import { Tool } from "effect-spec-agents/tools"
import { checkName } from "#kernel"
import { host, listed, listen, prompt, serveList } from "./clientServers.ts"

const agentOf = (url: string) => Agent.make("a", { mcpServers: { s: { url } } })

it.live("every page is read, and a list without end costs only its server", () =>
  Effect.gen(function* () {
    const pages = (last: number) =>
      serveList((at = "0") => ({ tools: [listed(`t${9 - +at}`)], nextCursor: +at < last ? `${+at + 1}` : undefined }))
    const [paged, endless, { offered, warnings }] = [yield* pages(2), yield* pages(Infinity), yield* host]
    const agent = Agent.make("a", { mcpServers: { s: { url: paged.url }, endless: { url: endless.url } } })
    expect(yield* offered(agent)).toEqual(["s__t7", "s__t8", "s__t9"])
    expect(warnings).toEqual([expect.stringMatching(/"endless".*page limit/)])
  })
)

it.live("names fit providers, stay apart, and reach the tool that they stand for", () =>
  Effect.gen(function* () {
    const names = ["a.b", "a/b", "a_b", "a b", "größe", "", "__proto__", `${"x".repeat(99)}1`, `${"x".repeat(99)}2`]
    const [{ url }, { offered, results }] = [
      yield* serveList(() => ({ tools: names.map((name) => listed(name)) })),
      yield* host
    ]
    const agent = Agent.make("a", { mcpServers: { "1 Password": { url } } })
    const fitted = names.map((name) => McpToolset.toolName("1 Password", name))
    fitted.forEach(checkName)
    expect(yield* offered(agent)).toEqual(fitted.toSorted())
    expect(yield* results(agent, ...fitted.map((name) => [name] as const))).toMatchObject(
      names.map((name) => ({ name }))
    )
  })
)

it.live("a server's tool never takes the place of the agent's own", () =>
  Effect.gen(function* () {
    const { url } = yield* serveList(() => ({ tools: [listed("own"), listed("read")] }))
    const { results, offered, warnings } = yield* host
    const own = Tool.make("s__own", { description: "Ours.", handler: () => Effect.succeed({ ours: true }) })
    const agent = Agent.make("a", { tools: [own], mcpServers: { s: { url } } })
    expect(yield* results(agent, ["s__own"])).toEqual([{ ours: true }])
    expect(yield* offered(agent)).toEqual(["s__own", "s__read"])
    expect(warnings).toEqual([expect.stringContaining('"s__own" is left out')])
  })
)

it.live("a misspelt name in requireApproval makes all of its server's tools ask, and the log has the nearest", () =>
  Effect.gen(function* () {
    const { url } = yield* serveList(() => ({ tools: [listed("read"), listed("count")] }))
    const { run, results, warnings } = yield* host
    const mcpServers = { s: { url }, t: { url } }
    const agent = Agent.make("a", { mcpServers, requireApproval: ["s__raed"], exempt: ["s__count", "t__cuont"] })
    const paused = yield* run(agent.handle(prompt(["s__read"])))
    expect(paused).toMatchObject({ status: "awaiting_approval", approvals: [{ tool: "s__read" }] })
    yield* run(agent.decide(paused.approvals[0]!.id, { approve: true }))
    expect((yield* run(agent.resume(paused.runId))).status).toBe("completed")
    expect(yield* results(agent, ["s__count"], ["t__read"])).toMatchObject([{ name: "count" }, { name: "read" }])
    expect(warnings).toEqual([
      expect.stringMatching(/is it "s__read"\? .*need approval/),
      expect.stringMatching(/is it "t__count"\?$/)
    ])
  })
)

const string = { type: "string" }
const object = (properties: object, more: object = {}) => ({ type: "object", properties, ...more })
const kind = (name: string) => object({ kind: { const: name }, [name]: string }, { required: ["kind", name] })

/** A schema as servers write it, and arguments that it allows. */
const schemas: Record<string, readonly [unknown, object]> = {
  absent: [null, { any: [1] }],
  untyped: [{ properties: { a: true } }, { a: null, extra: "1" }],
  union: [{ oneOf: [kind("cat"), kind("dog")] }, { kind: "dog", dog: "Rex" }],
  reference: [
    { $ref: "#/definitions/In", definitions: { In: object({ a: string }, { required: ["a"] }) } },
    { a: "1" }
  ],
  recursive: [
    object({ child: { $ref: "#" }, name: { $ref: "#/properties/a" }, a: string }),
    { child: { child: { name: "x" } } }
  ],
  dangling: [object({ a: { $ref: "#/$defs/Gone" } }, { required: ["a", "gone"] }), { a: 1 }],
  circular: [object({ a: { $ref: "#/properties/a" } }), { a: 1 }],
  bareArray: [object({ a: { type: "array" } }), { a: [1, "2"] }],
  draft4: [
    object(
      {
        pair: { type: "array", items: [string, { type: "number" }] },
        n: { type: "number", minimum: 0, exclusiveMinimum: true, required: true },
        day: { type: "date" }
      },
      { $schema: "http://json-schema.org/draft-04/schema#" }
    ),
    { pair: ["a", 1], n: 1, day: "2020-01-01" }
  ],
  nullable: [
    object({ a: { ...string, nullable: true }, b: { anyOf: [string, { type: "null" }] } }),
    { a: null, b: null }
  ],
  patterns: [
    object({
      a: {
        oneOf: [
          { ...string, pattern: "^a" },
          { ...string, pattern: "^b" }
        ]
      }
    }),
    { a: "b" }
  ],
  formats: [
    object({ at: { ...string, format: "date-time" }, n: { type: "integer", default: 5 } }),
    { at: "2020-01-01T00:00:00+02:00" }
  ],
  patternKeys: [object({}, { patternProperties: { "^x-": string }, additionalProperties: false }), { "x-a": "1" }],
  map: [
    object({ a: { type: "object", additionalProperties: string }, b: { type: "object" } }),
    { a: { x: "1" }, b: { y: [null] } }
  ]
}

it.live(
  "schemas reach the model as plain objects of draft 2020-12, and what they allow reaches the server unchanged",
  () =>
    Effect.gen(function* () {
      const entries = Object.entries(schemas)
      const deep = Array.from({ length: 50 }).reduce((inner) => object({ inner }), {})
      const tools = [...entries.map(([name, [schema]]) => listed(name, schema)), listed("deep", deep), { name: 7 }]
      const [{ url }, { results, model, warnings }] = [yield* serveList(() => ({ tools })), yield* host]
      expect(yield* results(agentOf(url), ...entries.map(([name, [, args]]) => [`s__${name}`, args] as const))).toEqual(
        entries.map(([name, [, args]]) => ({ name, arguments: args }))
      )
      expect(warnings).toEqual([
        expect.stringContaining("7 is malformed"),
        expect.stringContaining('"deep" is left out')
      ])

      const sent = Object.fromEntries(
        model.requests[0]!.tools.map(({ name, parameters }) => [name.slice(3), parameters])
      )
      for (const [name, [, args]] of entries) {
        expect(new Ajv2020({ strict: false, logger: false }).validate(sent[name]!, args), name).toBe(true)
        expect(sent[name]).toMatchObject({ type: "object", properties: {} })
        for (const key of ["oneOf", "$ref", "$schema", "definitions"]) expect(sent[name]).not.toHaveProperty([key])
      }
      expect(sent.union).toEqual(
        object(
          { kind: { anyOf: [{ const: "cat" }, { const: "dog" }] }, cat: string, dog: string },
          { required: ["kind"] }
        )
      )
      expect(sent.bareArray).toEqual(object({ a: { type: "array", items: {} } }))
    })
)

it.live("a parameter whose name providers refuse is renamed for the model alone", () =>
  Effect.gen(function* () {
    const { url } = yield* serveList(() => ({
      tools: [listed("q", object({ $filter: string }, { required: ["$filter"] }))]
    }))
    const [agent, { results, model, offered }] = [agentOf(url), yield* host]
    yield* offered(agent)
    const [key] = model.requests[0]!.tools[0]!.parameters.required as [string]
    expect(key).toMatch(/^_filter_\w+$/)
    expect(yield* results(agent, ["s__q", { [key]: "x" }])).toEqual([{ name: "q", arguments: { $filter: "x" } }])
  })
)

// The installed SDK always takes the client's revision, so this server is written out.
it.live.each(["2024-11-05", "2025-03-26", "2025-06-18", "2026-07-28"])(
  "a server that speaks only %s is used",
  (version) =>
    Effect.gen(function* () {
      const capabilities = { tools: {} }
      const cache = { ttlMs: 0, cacheScope: "private" }
      const answers: Record<string, object> = {
        ...(version === "2026-07-28"
          ? { "server/discover": { supportedVersions: [version], capabilities, ...cache } }
          : { initialize: { protocolVersion: version, capabilities, serverInfo: { name: "s", version: "1" } } }),
        "tools/list": { tools: [listed("t")], nextCursor: null, ...cache },
        "tools/call": { content: [{ type: "text", text: version }] }
      }
      const reply = (answers: Record<string, object>, { id, method }: { id?: number; method: string }) =>
        JSON.stringify({
          jsonrpc: "2.0",
          id,
          ...(answers[method] ? { result: answers[method] } : { error: { code: -32601, message: "No such method" } })
        })
      const { url } = yield* listen(async (request, response) => {
        const message = JSON.parse(await text(request))
        if (message.id === undefined) response.writeHead(202).end()
        else response.writeHead(200, { "content-type": "application/json" }).end(reply(answers, message))
      })
      const program = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const message = JSON.parse(line)
      if ("id" in message) console.log((${reply})(${JSON.stringify(answers)}, message))
    })`
      const agent = Agent.make("a", {
        mcpServers: { h: { url }, p: { command: process.execPath, args: ["-e", program] } }
      })
      const { results } = yield* host
      expect(yield* results(agent, ["h__t"], ["p__t"])).toEqual([{ text: version }, { text: version }])
    })
)
