// Agents against loopback servers that hold to the rules of real vendors.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Agent, Memory } from "effect-spec-agents/agent"
import { Models } from "effect-spec-agents/models"
import { createHash } from "node:crypto"
import { Readable } from "node:stream"
import { apiKey, listen, type Reply, type Request, serve, type Vendor } from "../../models/test/vendors.ts"
import { calling, on } from "./onVendors.ts"
import { tool } from "./shop.ts"

const tools = ["invoice", "parcel", "coupon"].map((name) => tool(name, () => Effect.succeed("x".repeat(200))))

const inOneConversation = Effect.fnUntraced(function* (agents: ReadonlyArray<Agent.Agent<unknown>>, prompt = "Hello.") {
  const { id } = yield* agents[0]!.startConversation()
  return yield* Effect.forEach(agents, (agent) =>
    agent
      .withConversation(id)
      .handle(prompt)
      .pipe(Effect.match({ onSuccess: ({ status }) => status, onFailure: () => "failed" }))
  )
})

const serveAs = Effect.fnUntraced(function* (id: string, script: Parameters<typeof serve>[1]) {
  const server = yield* serve(id.split(":")[0] as Vendor, script)
  return { ...server, layer: Models.layer(id, { apiKey, baseUrl: server.origin }) }
})

describe("where thinking is bound to all that came before it", () => {
  const signatureOf = ({ system, tools, messages }: Request["body"], length: number) =>
    createHash("sha256")
      .update(
        JSON.stringify([system, tools, messages.slice(0, length)], (key, it) =>
          key === "cache_control" ? undefined : it
        )
      )
      .digest("hex")

  const claude = Effect.fnUntraced(function* (replies: Array<ReturnType<typeof calling>>) {
    const refused: Array<number> = []
    const server = yield* serveAs("anthropic:claude-sonnet-5-5", ({ body }, index) => {
      const isStale = ({ content: [{ signature }] }: Request["body"], at: number) =>
        signature && signature !== signatureOf(body, at)
      if (body.messages.some(isStale)) {
        refused.push(index)
        return {
          status: 400,
          message: "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        }
      }
      const reasoning = { text: "Hm.", signature: signatureOf(body, body.messages.length) }
      return { reasoning, ...((body.tools && replies.shift()) ?? { text: "Fine." }) }
    })
    return { ...server, refused }
  })

  const support = (settings = {}) => Agent.make("support", { tools, systemPrompt: "Help.", ...settings })

  it.live.each([
    ["a deploy edits the instructions", support(), support({ systemPrompt: "Be kind." }), []],
    ["a deploy takes a tool away", support(), support({ tools: tools.slice(1) }), []],
    [
      "a search finds a tool",
      ...Array(2).fill(support({ toolSearch: { above: 2 } })),
      [calling("search_tools", { query: "parcel" })]
    ]
  ])(
    "the conversation goes on after %s, with one refusal, and later thinking is sent back",
    ([, before, after, replies]) =>
      Effect.gen(function* () {
        const server = yield* claude(replies)
        expect(yield* inOneConversation([before, after, after, after]).pipe(on(server))).toEqual(
          Array(4).fill("completed")
        )
        expect(server.refused).toEqual([1])
        expect(
          server.requests.at(-1)!.history.filter(({ type }) => type === "signature").length
        ).toBeGreaterThanOrEqual(2)
      })
  )

  it.live("the conversation goes on after a summary", () =>
    Effect.gen(function* () {
      const server = yield* claude(tools.map(({ name }) => calling(name)))
      const agent = support({ compaction: { aboveTokens: 100 } })
      expect(yield* inOneConversation([agent, agent]).pipe(on(server))).toEqual(["completed", "completed"])
      expect(server.refused).not.toEqual([])
    })
  )

  it.live("a new note leaves the conversation that wrote it as it was, and is listed in the next", () =>
    Effect.gen(function* () {
      const server = yield* claude([calling("memory_write", { name: "seat", text: "Aisle." })])
      const agent = support({ capabilities: [Memory.make()] })
      yield* Effect.andThen(inOneConversation([agent, agent]), inOneConversation([agent])).pipe(on(server))
      expect(server.refused).toEqual([])
      expect(JSON.stringify(server.requests.at(-1)!.body.messages)).toContain("Aisle.")
    })
  )

  it.live("a refusal that leaving out the reasoning does not cure ends the run", () =>
    Effect.gen(function* () {
      const server = yield* serve("anthropic", () => ({
        status: 400,
        message: "Invalid `signature` in `thinking` block"
      }))
      expect([yield* inOneConversation([support()]).pipe(on(server)), server.requests.length]).toEqual([["failed"], 2])
    })
  )
})

describe("the output limit", () => {
  const limitOf = ({ body }: Request): number =>
    body.max_tokens ?? body.max_output_tokens ?? body.generationConfig.maxOutputTokens

  it.live.each([
    ["openai-compatible:llama3", {}, 8192],
    ["anthropic:claude-sonnet-5-5", {}, 8192 + 16_384],
    ["openai:gpt-6.1-sol", { reasoning: "high" }, 8192 + 32_768],
    ["openai:gpt-6.1-sol", { reasoning: "none" }, 8192],
    ["openai:gpt-6.1-sol", { maxTokens: 500 }, 500],
    ["google:gemini-2.5-pro", { reasoning: { budgetTokens: 20_000 } }, 8192 + 20_000],
    ["anthropic:claude-sonnet-5-5", { maxTokens: 500, reasoning: { budgetTokens: 20_000 } }, 20_500],
    ["anthropic:claude-sonnet-4-5-20250929", { maxTokens: 500, reasoning: { budgetTokens: 20_000 } }, 20_500]
  ] as const)("leaves room to think: %j", ([id, settings, limit]) =>
    Effect.gen(function* () {
      const server = yield* serveAs(id, [{ text: "Hi." }])
      yield* Agent.make("a", settings).handle("Hello.").pipe(on(server))
      expect(server.requests.map(limitOf)).toEqual([limit])
    })
  )

  const thinksUntil = (completion_tokens: number): Reply => {
    const choices = [{ delta: { reasoning_content: "Hm." }, finish_reason: "length" }]
    const body = `data: ${JSON.stringify({ choices, usage: { prompt_tokens: 1, completion_tokens } })}\n\n`
    return { status: 200, headers: { "content-type": "text/event-stream" }, body }
  }

  it.live.each([
    [{}, 10_000, "completed", [8192, 57_344]],
    [{}, 100_000, "truncated", [8192, 57_344]],
    [{ maxTokens: 8192 }, 10_000, "truncated", [8192]]
  ] as const)(
    "is raised once for a model that thinks it all away, unless it was set: %j",
    ([settings, needs, status, limits]) =>
      Effect.gen(function* () {
        const server = yield* serve("openai-compatible", (it) =>
          limitOf(it) < needs ? thinksUntil(limitOf(it)) : { text: "Hi." }
        )
        const run = yield* Agent.make("a", settings).handle("Hello.").pipe(on(server))
        expect([run.status, server.requests.map(limitOf)]).toEqual([status, limits])
      })
  )

  const wordings = [
    "This model's maximum context length is 4096 tokens. However, you requested 8200 tokens (8 in the messages, 8192 in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 4096 tokens and your request has 8 input tokens",
    "This model's maximum context length is 4096 tokens. However, you requested 8192 output tokens and your prompt contains 8 input tokens",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
    "max_tokens is too large: 8192. This model supports at most 2048 completion tokens",
    "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]"
  ]

  it.live.each(wordings)("is lowered for the rest of the run, or named if it was set: %s", (message) =>
    Effect.gen(function* () {
      const replies = [calling("parcel"), { text: "Hi." }]
      const server = yield* serve("openai-compatible", (it) =>
        limitOf(it) > 2048 ? { status: 400, message } : replies.shift()!
      )
      expect((yield* Agent.make("a", { tools }).handle("Hello.").pipe(on(server))).text).toBe("Hi.")
      const failure = yield* Effect.flip(Agent.make("a", { maxTokens: 5000 }).handle("Hello.")).pipe(on(server))
      expect(server.requests.map(limitOf)).toEqual([8192, 4096, 2048, 2048, 5000])
      expect(failure.message).toContain("maxTokens")
    })
  )

  it.live.each([
    [413, "Request too large for model `m` in organization `o` on tokens per minute (TPM): Limit 6000, Requested 8290"],
    [429, "Request too large for m in organization o on tokens per min (TPM): Limit 6000, Requested 8192."],
    [400, "max_tokens=8192 cannot be greater than max_model_len=max_total_tokens=6000."]
  ] as const)("is lowered where it alone is more than the server allows: %j", ([status, message]) =>
    Effect.gen(function* () {
      const server = yield* serve("openai-compatible", [{ status, message }, { text: "Hi." }])
      expect((yield* Agent.make("a", {}).handle("Hello.").pipe(on(server))).text).toBe("Hi.")
      expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([8192, 4096])
    })
  )

  it.live("is not lowered where it is the prompt that fills a large window", () =>
    Effect.gen(function* () {
      const message = "input length and `max_tokens` exceed context limit: 198902 + 8192 > 200000"
      const server = yield* serve("anthropic", () => ({ status: 400, message }))
      expect(yield* Effect.flip(Agent.make("a", {}).handle("Hello.")).pipe(on(server))).toMatchObject({
        code: "context_full"
      })
      expect(server.requests).toHaveLength(1)
    })
  )
})

describe("a server that never ends", () => {
  const endless = Effect.fnUntraced(function* (piece: string, first = "") {
    const origin = yield* listen((_, response) => {
      const pieces = function* () {
        for (yield first; ;) yield piece
      }
      Readable.from(pieces()).pipe(response.writeHead(200, { "content-type": "text/event-stream" }))
    })
    const layer = Layer.fresh(Models.layer("openai-compatible:m", { baseUrl: origin }))
    const events = yield* Stream.runCollect(Agent.make("a", { retry: { times: 0 } }).stream("Hello.")).pipe(
      on({ origin, layer, env: { MODEL: "" }, requests: [] })
    )
    return events.find((event) => event.type === "run_finished")!.run
  })
  const text = "bla ".repeat(5000)
  const event = (delta: object) => `data: ${JSON.stringify({ choices: [{ delta }] })}\n\n`
  const call = (fields: object) => event({ tool_calls: [{ index: 0, id: "a", function: fields }] })

  it.live.each([
    ["text", event({ content: text }), ""],
    ["white space", event({ content: " ".repeat(20_000) }), ""],
    ["reasoning", event({ reasoning_content: text }), ""],
    ["arguments", call({ arguments: text }), call({ name: "parcel", arguments: '{"a":"' })]
  ])("its %s is cut off", ([, piece, first]) =>
    Effect.map(endless(piece!, first), (run) => {
      expect(run.status).toBe("truncated")
      expect(run.text.length).toBeLessThanOrEqual(1_000_000)
    })
  )

  it.live("its first event fails the call", () =>
    Effect.map(endless(text.repeat(50), "data: "), (run) => expect(run.error?.code).toBe("model_error"))
  )
})

it.live("user and assistant take turns after notes, a summary and runs that failed", () =>
  Effect.gen(function* () {
    const refusal = { status: 400 }
    const replies = [calling("memory_write", { name: "a", text: "b" }), refusal, refusal, calling("parcel"), refusal]
    const server = yield* serve("openai-compatible", ({ body }) => (body.tools && replies.shift()) ?? { text: "Fine." })
    const plain = Agent.make("a", { tools, capabilities: [Memory.make()] })
    const brief = Agent.make("a", { tools, capabilities: [Memory.make()], compaction: { aboveTokens: 50 } })
    const statuses = yield* inOneConversation([plain, plain, plain, plain, brief, brief]).pipe(on(server))
    expect(statuses.slice(3)).toEqual(Array(3).fill("completed"))
    expect(server.requests.at(-1)!.body.messages[1].content).toMatch(/^<memory>.*A summary of/s)
    for (const { body } of server.requests) {
      const turns = body.messages
        .filter((it: Request["body"]) => !it.tool_calls)
        .map(({ role }: Request["body"]) => role)
      expect(turns.filter((role: string) => role !== "tool").join(" ")).toMatch(/^system user( assistant user)*$/)
    }
  })
)
