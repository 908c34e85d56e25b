import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { AiError } from "effect/ai"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import type { ScriptedReply, ScriptedRequest } from "effect-spec-agents/testing"
import { serve, vendors } from "../../models/test/vendors.ts"
import { calling, on } from "./onVendors.ts"
import { aiError, call, calls, scenario, tool } from "./shop.ts"
import { historyFaults } from "./validHistory.ts"

const isSummary = ({ instructions }: ScriptedRequest) => instructions.includes("Write the summary")
const tooLong = { error: aiError(new AiError.InvalidRequestError({ description: "prompt is too long" })) }
const fits = ({ messages }: ScriptedRequest, window: number) => JSON.stringify(messages).length <= window

/** A scripted model with a small context. Its summaries keep the code word, if they are given it. */
const small =
  (window: () => number, reply: (request: ScriptedRequest) => ScriptedReply = () => "Noted.") =>
  (request: ScriptedRequest): ScriptedReply => {
    if (!fits(request, window())) return tooLong
    return isSummary(request) ? `They talked. ${/code word \w+/.exec(request.prompt) ?? ""}` : reply(request)
  }

const Talker = Agent.make("talker", {
  tools: [tool("look", () => Effect.sync(() => crypto.randomUUID().repeat(5)), { readOnly: true })],
  maxToolIterations: 100
})
const chat = Effect.map(Talker.startConversation(), ({ id }) => ({ id, ...Talker.withConversation(id) }))

it.effect(
  "a conversation of 1,000 turns keeps working in a small context, loses no message, and pays for each summary once",
  scenario(
    small(
      () => 12_000,
      ({ prompt, results }) => (prompt.endsWith("0.") && results.length === 0 ? calls(call("look")) : "Noted.")
    ),
    function* ({ requests }) {
      const { id, handle } = yield* chat
      yield* handle("Keep the code word heron.")
      for (let turn = 2; turn <= 1000; turn++) expect((yield* handle(`Turn ${turn}.`)).text).toBe("Noted.")

      expect(JSON.stringify(requests.at(-1)!.messages)).toContain("code word heron")
      expect(requests.flatMap(({ messages }) => historyFaults(messages))).toEqual([])
      const summaries = requests.filter(isSummary)
      const summarized = summaries.flatMap(({ prompt }) => prompt.match(/Turn \d+/g) ?? [])
      expect(summarized.length).toBeGreaterThan(900)
      expect(new Set(summarized).size).toBe(summarized.length)
      const stored = yield* (yield* (yield* AgentStore).conversations.messages(id)).slice({
        offset: 0,
        limit: 9999,
        ordering: []
      })
      expect(stored).toHaveLength(2200 + summaries.length)
    }
  ),
  60_000
)

let window = Infinity
it.effect(
  "a history of many windows is summarized in parts, and so is a single prompt that never fitted",
  scenario(
    small(() => window),
    function* ({ requests }) {
      const { handle } = yield* chat
      yield* handle("Keep the code word heron.")
      for (let turn = 0; turn < 60; turn++) yield* handle("Words. ".repeat(30))
      window = 3000
      expect((yield* handle("Still there?")).text).toBe("Noted.")
      expect(yield* Effect.flip(handle("🙂".repeat(9000)))).toMatchObject({ code: "context_full" })
      expect((yield* handle("Sorry.")).text).toBe("Noted.")
      expect(JSON.stringify(requests.at(-1)!.messages)).toContain("code word heron")
      expect(requests.flatMap(({ messages }) => historyFaults(messages))).toEqual([])
    }
  )
)

let rounds = 0
it.effect(
  "a long run keeps its prompt word for word and its newest round whole, and streams no summary",
  scenario(
    small(
      () => 4000,
      () => (rounds++ < 30 ? calls(call("look")) : "Done.")
    ),
    function* ({ requests }) {
      const events = yield* Stream.runCollect(Talker.stream("Look thirty times."))
      expect(events.filter(({ type }) => type === "text_delta")).toMatchObject([{ delta: "Done." }])
      expect(events.filter(({ type }) => type === "compacted").length).toBeGreaterThan(2)
      const steps = requests.filter((request) => !isSummary(request)).slice(1)
      expect(steps.filter(({ prompt, results }) => prompt !== "Look thirty times." || results.length !== 1)).toEqual([])
      expect(requests.flatMap(({ messages }) => historyFaults(messages))).toEqual([])
    }
  )
)

it.effect(
  "aboveTokens summarizes before any refusal, and the summary's tokens are the run's",
  scenario(
    () => ({ text: "Noted.", usage: { outputTokens: 1 } }),
    function* ({ requests }) {
      const agent = Agent.make("a", { compaction: { aboveTokens: 100 } })
      const { conversationId } = yield* agent.handle("Words. ".repeat(50))
      const { usage } = yield* agent.withConversation(conversationId).handle("More. ".repeat(20))
      expect([requests.map(isSummary), usage.outputTokens]).toEqual([[false, true, false], 2])
    }
  )
)

let looked = 0
it.effect(
  "aboveTokens counts all of a run's rounds, and begins again after each summary",
  scenario(
    (request) => (isSummary(request) ? "They looked." : looked++ < 8 ? calls(call("look")) : "Done."),
    function* ({ requests }) {
      const tools = [tool("look", () => Effect.sync(() => String(looked).repeat(1000)))]
      yield* Agent.make("a", { tools, compaction: { aboveTokens: 1000 } }).handle("Look.")
      expect(requests.map((request) => (isSummary(request) ? "S" : ".")).join("")).toBe("....S...S..")
    }
  )
)

it.effect(
  "with compaction off, a full context fails the run",
  scenario(["Hi.", tooLong], function* () {
    const agent = Agent.make("a", { compaction: false })
    const { conversationId } = yield* agent.handle("Hi.")
    expect(yield* Effect.flip(agent.withConversation(conversationId).handle("Hi."))).toMatchObject({
      code: "context_full"
    })
  })
)

it.effect(
  "a later run loads nothing that was summarized, and still knows the tools found and takes no call id twice",
  scenario(
    (request) => {
      if (isSummary(request)) return "They talked."
      const isAsked = request.prompt === "Search." && request.results.length === 0
      return isAsked ? calls(call("search_tools", { query: "look" }, "same")) : "Noted."
    },
    function* ({ requests }) {
      const tools = [tool("look", () => Effect.void), tool("other", () => Effect.void)]
      const agent = Agent.make("a", { tools, toolSearch: { above: 0 }, compaction: { aboveTokens: 1 } })
      const { id } = yield* agent.startConversation()
      const { handle } = agent.withConversation(id)
      yield* Effect.andThen(handle("Search."), Effect.replicateEffect(handle("Hi."), 20))
      expect(requests.at(-1)!.tools.map(({ name }) => name)).toEqual(["search_tools", "look"])
      expect((yield* handle("Search.")).status).toBe("completed")

      const run = { id: "next", conversationId: id, agent: "a", leaseUntil: 0 }
      const { messages } = yield* (yield* AgentStore).runs.begin(run, { role: "user", content: "Hi." })
      expect(messages[0]!.seq).toBeGreaterThan(60)
    }
  )
)

it.effect(
  "after a summary a call keeps the provider's id, unless an earlier call has it, with or without a result",
  scenario(
    (request) => {
      if (isSummary(request)) return "They talked."
      const [name, id] = request.prompt.split(" ")
      return id && request.results.length === 0 ? calls(call(name!, {}, id)) : "Noted."
    },
    function* ({ requests }) {
      const tools = [tool("look", () => Effect.void), tool("burn", () => Effect.void, { destructive: true })]
      const agent = Agent.make("a", { tools, compaction: { aboveTokens: 1 } })
      const { handle } = agent.withConversation((yield* agent.startConversation()).id)
      yield* Effect.forEach(["look answered", "burn withdrawn", ...Array(8).fill("Hi.")], (text) => handle(text))
      const ids = yield* Effect.forEach(["answered", "withdrawn", "Ab3dE6gH9"], (id) =>
        Effect.map(handle(`look ${id}`), () => requests.at(-1)!.messages.at(-1)!.content[0])
      )
      const own = { id: expect.stringMatching(/^(?!withdrawn)[A-Za-z0-9]{9}$/) }
      expect(ids).toMatchObject([own, own, { id: "Ab3dE6gH9" }])
    }
  )
)

let looks = 0
it.effect(
  "a later run is sent the same nudge, though the calls that earned it were summarized",
  scenario(
    (request) => (isSummary(request) ? "They looked." : looks++ < 3 ? calls(call("look")) : "Noted."),
    function* ({ requests }) {
      const tools = [tool("look", () => Effect.succeed("Seen. ".repeat(50)))]
      const agent = Agent.make("a", { tools, compaction: { aboveTokens: 250 } })
      const { conversationId } = yield* agent.handle("Look.")
      yield* agent.withConversation(conversationId).handle("Hi.")
      const [before, after] = requests.slice(-2).map(({ messages }) => messages.filter(({ role }) => role === "tool"))
      expect(before).toMatchObject([{ content: [{ result: { _note: expect.stringContaining("same call") } }] }])
      expect(after).toEqual(before)
    }
  )
)

let summaries = 0
it.effect(
  "a summary that came out too long for the model does not block the conversation",
  scenario(
    (request) =>
      !fits(request, 2000) ? tooLong : isSummary(request) && summaries++ === 0 ? "Long. ".repeat(900) : "Noted.",
    function* () {
      const { handle } = yield* chat
      for (let turn = 0; turn < 12; turn++) yield* Effect.ignore(handle("Words. ".repeat(9)))
      expect([(yield* handle("Still there?")).text, summaries > 1]).toEqual(["Noted.", true])
    }
  )
)

const refusals = {
  anthropic: "prompt is too long: 213462 tokens > 200000 maximum",
  openai: "Your input exceeds the context window of this model. Please adjust your input and try again.",
  google: "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
  "openai-compatible": "the request exceeds the available context size, try increasing it"
}

it.live.each(vendors)("%s's own refusal starts a summary, and it takes the history that follows", (vendor) =>
  Effect.gen(function* () {
    const server = yield* serve(vendor, ({ history, toolSchemas }) => {
      if (JSON.stringify(history).length > 2000) return { status: 400, message: refusals[vendor] }
      if (!toolSchemas["look"]) return { text: "They looked." }
      return history.at(-1)?.type === "result" ? { text: "Seen." } : calling("look")
    })
    const runs = yield* Effect.flatMap(chat, ({ handle }) => Effect.replicateEffect(handle("Look."), 8)).pipe(
      on(server)
    )
    expect(runs.map(({ text }) => text)).toEqual(Array(8).fill("Seen."))
    expect(JSON.stringify(server.requests.at(-1)!.history[0])).toContain("They looked.")
  })
)

it.live("what cannot be shortened goes to the fallback", () =>
  Effect.gen(function* () {
    const first = yield* serve("openai", [{ status: 400, message: refusals.openai }])
    const second = yield* serve("google", [{ text: "Read." }])
    expect((yield* Talker.with({ fallback: second.env.MODEL }).handle("A book.").pipe(on(first, second))).text).toBe(
      "Read."
    )
  })
)

for (const [second, kept] of [
  ["Short.", /Short\."/],
  [{ text: "Still too lo", finish: "length" }, /Still too lo\\n\[This summary was cut off/]
] as const) {
  it.effect(
    `a summary that is cut off is asked for again, and never passes for a whole one (${JSON.stringify(second)})`,
    scenario(
      (request) => {
        if (!isSummary(request)) return "Noted."
        return request.instructions.includes("cut off") ? second : { text: "Too lo", finish: "length" }
      },
      function* ({ requests }) {
        const Brief = Agent.make("brief", { compaction: { aboveTokens: 1 } })
        const { handle } = Brief.withConversation((yield* Brief.startConversation()).id)
        yield* Effect.andThen(handle("One."), handle("Two."))
        expect(JSON.stringify(requests.at(-1)!.messages)).toMatch(kept)
      }
    )
  )
}
