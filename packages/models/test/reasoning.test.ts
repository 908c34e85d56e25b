import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Stream } from "effect"
import { LanguageModel, Prompt } from "effect/ai"
import { Agent, AgentStore } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { type Reply, serve, type Vendor } from "./vendors.ts"

const streaming = (events: ReadonlyArray<object>, end = "data: [DONE]\n\n"): Reply => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") + end
})

const chunks = (deltas: ReadonlyArray<object>) => deltas.map((delta) => ({ choices: [{ index: 0, delta }] }))

const chat = (deltas: ReadonlyArray<object>, finish_reason: string | null = "stop", usage?: object) =>
  streaming([...chunks(deltas), { choices: [{ index: 0, delta: {}, finish_reason }], usage }])

/** Two prompts in one conversation: what the first run showed, and what the second sent back of it. */
const converse = Effect.fnUntraced(function* (reply: Reply, vendor: Vendor = "openai-compatible") {
  const { layer, requests } = yield* serve(vendor, [reply, { text: "Bye." }])
  return yield* Effect.gen(function* () {
    const Talker = Agent.make("talker", { retry: { times: 0 } })
    const agent = Talker.withConversation((yield* Talker.startConversation()).id)
    const events = yield* Stream.runCollect(agent.stream("Hi."))
    yield* agent.handle("Go on.")
    const joined = (type: string) => events.map((it) => (it.type === type && "delta" in it ? it.delta : "")).join("")
    const { run } = events.find((event) => event.type === "run_finished")!
    const { messages, input } = requests[1]!.body
    return { run, text: joined("text_delta"), reasoning: joined("reasoning_delta"), sent: (messages ?? input)[1] }
  }).pipe(Effect.provide(Layer.mergeAll(layer, AgentStore.layerMemory, layerPrincipal("ada"), Logger.layer([]))))
})

describe("reasoning is shown, and goes back in the field that it came in", () => {
  it.live.each(["reasoning", "reasoning_content"])("%s", (field) =>
    Effect.gen(function* () {
      const { reasoning, sent } = yield* converse(chat([{ [field]: "Hm" }, { [field]: "m." }, { content: "Hello." }]))
      expect([reasoning, sent]).toEqual(["Hmm.", { role: "assistant", content: "Hello.", [field]: "Hmm." }])
    })
  )

  it.live.each([true, false])("reasoning_details, put together from its pieces (said twice: %s)", (isTwice) =>
    Effect.gen(function* () {
      const detail = { type: "reasoning.text", index: 0, format: "anthropic-claude-v1" }
      const encrypted = { type: "reasoning.encrypted", index: 1, data: "c2Vj" }
      const piece = (text: string) => ({
        reasoning_details: [{ ...detail, text }],
        ...(isTwice && { reasoning: text })
      })
      const last = [{ content: "Hello." }, { reasoning_details: [{ ...detail, signature: "c2ln" }, encrypted] }]
      const { reasoning, sent } = yield* converse(chat([piece("Hm"), piece("m."), ...last]))
      expect(reasoning).toBe("Hmm.")
      expect(sent.reasoning_details).toEqual([{ ...detail, text: "Hmm.", signature: "c2ln" }, encrypted])
      expect(sent).not.toHaveProperty("reasoning_content")
    })
  )

  it.live("reasoning_text, on the Responses API", () =>
    Effect.gen(function* () {
      const [item, message] = [
        { type: "reasoning", id: "rs_1", summary: [] },
        { type: "message", id: "msg_1" }
      ]
      const reply = streaming([
        { type: "response.output_item.added", output_index: 0, item },
        { type: "response.reasoning_text.delta", output_index: 0, item_id: item.id, content_index: 0, delta: "Hmm." },
        { type: "response.output_item.done", output_index: 0, item },
        { type: "response.output_item.added", output_index: 1, item: message },
        { type: "response.output_text.delta", output_index: 1, item_id: message.id, delta: "Hello." },
        { type: "response.output_item.done", output_index: 1, item: message },
        { type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 } } }
      ])
      const { reasoning, sent } = yield* converse(reply, "openai")
      expect([reasoning, sent]).toEqual(["Hmm.", { ...item, content: [{ type: "reasoning_text", text: "Hmm." }] }])
    })
  )

  it.live("in a reply that is not streamed", () =>
    Effect.gen(function* () {
      const said = { content: "<think>A</think> B", reasoning: "C", reasoning_details: [{ type: "x", data: "D" }] }
      const body = { choices: [{ message: said, finish_reason: "stop" }] }
      const { layer, requests } = yield* serve("openai-compatible", () => ({ status: 200, body }))
      const ask = (prompt: Prompt.RawInput) => Effect.provide(LanguageModel.generateText({ prompt }), layer)
      const { text, content } = yield* ask("Hi.")
      yield* ask(Prompt.concat(Prompt.fromResponseParts(content), "Go on."))
      expect([text, requests[1]!.body.messages[0]]).toEqual(["B", { role: "assistant", ...said }])
    })
  )
})

it.live.each([
  ["<think>\nThe margin is 40%, so", "stop", ""],
  ["<think> The margin is 40%, so", "length", ""],
  ["<think> opens it.", "stop", "<think> opens it."]
] as const)("reasoning that is never closed is no answer, streamed or not: %j", ([content, finish_reason, text]) =>
  Effect.gen(function* () {
    const body = { choices: [{ message: { content }, finish_reason }] }
    const { layer } = yield* serve("openai-compatible", [{ status: 200, body }])
    const whole = yield* Effect.provide(LanguageModel.generateText({ prompt: "Hi." }), layer)
    const streamed = yield* converse(chat([{ content }], finish_reason))
    expect([whole.text, streamed.text, streamed.run.text]).toEqual([text, text, text])
  })
)

it.live.each([
  ["\n<think>\n1 < 2 </thin\n</think>\n\nHello.", "stop", "\n1 < 2 </thin\n", "Hello."],
  ["<think></think>Use <think> and </think>.", "stop", "", "Use <think> and </think>."],
  ["<thinking> is no such tag.", "stop", "", "<thinking> is no such tag."],
  ["<thi", "stop", "", "<thi"],
  ["<think> opens it.", "stop", " opens it.", "<think> opens it."],
  ["<think>And so on <", "length", "And so on <", ""]
] as const)("leading think tags are reasoning, however they are split: %j", ([content, finish, reasoning, text]) =>
  Effect.forEach([1, 3, 100], (size) =>
    Effect.gen(function* () {
      const deltas = content.match(new RegExp(`.{1,${size}}`, "gs"))!.map((content) => ({ content }))
      const seen = yield* converse(chat(deltas, finish))
      expect([seen.reasoning, seen.text, seen.run.text]).toEqual([reasoning, text, text])
      if (finish === "stop") expect(seen.sent).toEqual({ role: "assistant", content })
    })
  )
)

it.live.each([
  [chat([{ content: "Hello." }], null), "completed"],
  [chat([{ content: "Hello." }], ""), "completed"],
  [streaming(chunks([{ content: "Hel" }]), ""), "failed"]
] as const)("a stream without a finish reason is whole only if it reaches its last line: %#", ([reply, status]) =>
  Effect.map(converse(reply), ({ run }) => expect(run.status).toBe(status))
)

it.live("thinking that is counted only in the total is output, and cached tokens count under any name", () =>
  Effect.gen(function* () {
    const usage = { prompt_tokens: 50, completion_tokens: 5, total_tokens: 80, prompt_cache_hit_tokens: 20 }
    const { run } = yield* converse(chat([{ content: "Hello." }], "stop", usage))
    expect(run.usage).toMatchObject({ inputTokens: 30, cacheReadTokens: 20, outputTokens: 30 })
  })
)
