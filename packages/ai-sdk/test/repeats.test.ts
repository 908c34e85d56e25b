import { generateText, type ModelMessage, stepCountIs } from "ai"
import { MockLanguageModelV4 } from "ai/test"
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { Conflict, Principal, ServiceSpec, SpecRegistry, Transactor, Unrestricted } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { SpecTools } from "effect-spec-agents/ai-sdk"
import { describe, expect, it, onTestFinished, vi } from "vitest"

const usage = { inputTokens: {}, outputTokens: {} }

/** A scripted provider that gives the first call of every reply the same id. It answers with the result. */
const model = new MockLanguageModelV4({
  doGenerate: async ({ prompt }) => {
    const { role, content } = prompt.at(-1)
    const part =
      role === "tool"
        ? { type: "text", text: JSON.stringify(content[0].output.value) }
        : { type: "tool-call", toolCallId: "call_0", toolName: content[0].text, input: "{}" }
    return { content: [part], finishReason: { unified: role === "tool" ? "stop" : "tool-calls" }, usage, warnings: [] }
  }
})

const bank = (store) => {
  const state = { paid: 0, before: Effect.void, after: Effect.void }
  const declare = (name, destructive) =>
    ServiceSpec()(name, { description: "Pays.", destructive, presenter: Schema.Struct({ receipt: Schema.Int }) })
      .permissions(Unrestricted)
      .service(() =>
        state.before.pipe(
          Effect.map(() => ({ receipt: ++state.paid })),
          Effect.tap(() => state.after)
        )
      )
  const registry = SpecRegistry.make(declare("pay", true), declare("tip", false))
  const runtime = ManagedRuntime.make(Layer.merge(Layer.provide(registry.layer, Transactor.layerNone), store))
  onTestFinished(() => runtime.dispose())
  const serve = async (principal) => {
    const specs = await SpecTools.make(registry, runtime)
    onTestFinished(specs.close)
    const post = async (messages, abortSignal?) => {
      const tools = await specs.forPrincipal(principal)
      return generateText({
        model,
        tools,
        messages,
        abortSignal,
        stopWhen: stepCountIs(2),
        telemetry: { isEnabled: false }
      })
    }
    /** A history that ends in a yes to a payment. */
    const approved = async (earlier = []): Promise<Array<ModelMessage>> => {
      const messages = [...earlier, { role: "user", content: "pay" }]
      const { content, responseMessages } = await post(messages)
      const { approvalId } = content.find(({ type }) => type === "tool-approval-request")
      const yes = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] }
      return [...messages, ...responseMessages, yes]
    }
    return { post, approved }
  }
  return { state, serve }
}

const ada = { id: "ada" }

describe.each([
  ["with a store", AgentStore.layerMemory, ada],
  ["without a store", Layer.empty, ada],
  ["for a stranger", AgentStore.layerMemory, Principal.anonymous]
])("%s", (_, store, principal) => {
  it("an approval that is posted again, later or at once, gets the first result", async () => {
    const { state, serve } = bank(store)
    const { post, approved } = await serve(principal)
    const messages = await approved()
    const answers = [...(await Promise.all([post(messages), post(messages)])), await post(messages)]
    expect([state.paid, ...answers.map(({ text }) => text)]).toEqual([1, ...Array(3).fill('{"receipt":1}')])
  })

  it("a new call with the id and arguments of an old one is made, in its chat or in another", async () => {
    const { state, serve } = bank(store)
    const { post, approved } = await serve(principal)
    const first = await approved()
    await post(await approved([...first, ...(await post(first)).responseMessages]))
    await post(await approved())
    for (const _ of [1, 2]) await post([{ role: "user", content: "tip" }])
    expect(state.paid).toBe(5)
  })

  it("an approved call that was refused can be tried again", async () => {
    const { state, serve } = bank(store)
    const { post, approved } = await serve(principal)
    const messages = await approved()
    state.before = Effect.fail(new Conflict())
    expect((await post(messages)).text).toContain("conflict")
    state.before = Effect.void
    expect((await post(messages)).text).toBe('{"receipt":1}')
  })
})

it("a store keeps an approval from running again on another server", async () => {
  const { state, serve } = bank(AgentStore.layerMemory)
  const [one, other] = [await serve(ada), await serve(ada)]
  const messages = await one.approved()
  await one.post(messages)
  expect([(await other.post(messages)).text, state.paid]).toEqual(['{"receipt":1}', 1])
})

it("without a store, an approved call that its client broke off is not made again", async () => {
  const { state, serve } = bank(Layer.empty)
  const [{ post, approved }, controller] = [await serve(ada), new AbortController()]
  const messages = await approved()
  state.after = Effect.never
  const first = post(messages, controller.signal).catch(() => {})
  await vi.waitUntil(() => state.paid > 0)
  controller.abort()
  await first
  expect([(await post(messages)).text, state.paid]).toEqual([expect.stringContaining("outcome_unknown"), 1])
})
