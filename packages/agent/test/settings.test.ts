import { describe, expect, it } from "@effect/vitest"
import { Context, Effect } from "effect"
import { type LanguageModel, Model } from "effect/ai"
import { Principal } from "effect-spec-agents"
import { Agent, type AgentSettings } from "effect-spec-agents/agent"
import { ModelSettings } from "effect-spec-agents/models"
import { Toolset } from "effect-spec-agents/tools"
import { ModelResolver } from "#agent"
import { layerEnv } from "../../models/test/vendors.ts"
import { calls, Clerk, note, scenario, shopping, tool } from "./shop.ts"

describe("building an agent", () => {
  const noop = tool("add_note", () => Effect.void)

  it.each<[AgentSettings<unknown>, string]>([
    [{ tools: [noop] }, 'two tools are named "add_note"'],
    [{ exempt: ["cancel_ordr"] }, 'did you mean "cancel_order"?'],
    [
      {
        toolsets: [Toolset.prefixed("x_", Toolset.make("t", [tool("ping", () => Effect.void)]))],
        requireApproval: ["ping"]
      },
      'names "ping", which is no tool'
    ],
    [{ exempt: ["refund"], requireApproval: ["refund"] }, "in both requireApproval and exempt"],
    [{ maxToolIterations: 0 }, "maxToolIterations must be an integer of at least 1"],
    [{ modelTimeout: 0 }, "modelTimeout must be a duration above zero"],
    [{ maxTokens: 1.5 }, "maxTokens must be an integer"],
    [{ retry: { times: Number.NaN } }, "retry.times must be an integer"]
  ])("refuses a mistake, and names it (%#)", (settings, message) => {
    expect(() => Agent.make("a", { capabilities: [shopping], ...settings })).toThrow(message)
  })
})

describe("what is sent", () => {
  it.effect(
    "by default: 8,192 tokens, the cache on, and no temperature or instructions",
    scenario(["Hi."], function* (model) {
      yield* Agent.make("a", {}).handle("Hello.")
      expect(model.requests[0]!.settings).toEqual({ maxTokens: 8192, enableCache: true })
      expect(model.requests[0]).toMatchObject({ instructions: "", tools: [], prompt: "Hello." })
    })
  )

  it.effect(
    "the agent's settings come before the app's",
    scenario(["Hi."], function* (model) {
      const agent = Agent.make("a", { temperature: 0, enableCache: false })
      yield* Effect.provideService(agent.handle("Hello."), ModelSettings, { temperature: 1, maxTokens: 50 })
      expect(model.requests[0]!.settings).toEqual({ temperature: 0, maxTokens: 50, enableCache: false })
    })
  )

  it.effect(
    "the system prompt may ask who the user is",
    scenario(["Hi."], function* (model) {
      yield* Agent.make("a", { systemPrompt: Principal.useSync(({ id }) => `Serve ${id}.`) }).handle("Hello.")
      expect(model.requests[0]!.instructions).toBe("Serve ada.")
    })
  )

  it.effect(
    "each request starts with the whole of the one before it",
    scenario([calls(note("a")), "Done.", "Hi."], function* ({ requests }) {
      const { conversationId } = yield* Clerk.handle("Note.")
      yield* Clerk.withConversation(conversationId).handle("Hello.")
      expect(requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5])
      for (const [at, { tools, instructions, messages }] of requests.slice(0, -1).entries()) {
        const next = requests[at + 1]!
        expect([next.tools, next.instructions, next.messages.slice(0, messages.length)]).toEqual([
          tools,
          instructions,
          messages
        ])
      }
    })
  )
})

describe("which model answers", () => {
  /** The id that was resolved, where the app provides `anthropic:big` and MODEL is `openai:small`. */
  const resolved = Effect.fnUntraced(function* (settings: Pick<AgentSettings, "provider" | "model">) {
    const scripted = yield* Effect.context<LanguageModel.LanguageModel | Model.ProviderName | Model.ModelName>()
    let id = "the app's"
    yield* Agent.make("a", settings)
      .handle("Hello.")
      .pipe(
        Effect.provideService(ModelResolver, (asked) => Effect.sync(() => ((id = asked), scripted))),
        Effect.provideContext(Context.make(Model.ProviderName, "anthropic").pipe(Context.add(Model.ModelName, "big"))),
        Effect.provide(layerEnv({ MODEL: "openai:small" }))
      )
    return id
  })

  for (const [settings, id] of [
    [{}, "the app's"],
    [{ provider: "anthropic" }, "the app's"],
    [{ model: "anthropic:big" }, "the app's"],
    [{ model: "tiny" }, "anthropic:tiny"],
    [{ provider: "openai" }, "openai:small"],
    [{ model: "google:g" }, "google:g"],
    [{ provider: "google", model: "google:g" }, "google:g"],
    [{ provider: "openai-compatible", model: "llama3:8b" }, "openai-compatible:llama3:8b"]
  ] as const) {
    it.effect(
      `${JSON.stringify(settings)} is ${id}`,
      scenario(["Hi."], function* () {
        expect(yield* resolved(settings)).toBe(id)
      })
    )
  }

  it.effect(
    "a provider with no default model is refused with the cure",
    scenario([], function* () {
      expect((yield* Effect.flip(resolved({ provider: "google" }))).message).toBe(
        'a: there is no model of google; set model: "provider:model", or set MODEL.'
      )
    })
  )
})
