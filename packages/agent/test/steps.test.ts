import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { AiError } from "effect/ai"
import { Agent, AgentStore, Runs } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"

const Unlock = Tool.make("unlock", {
  description: "Unlock the door.",
  parameters: { pin: Schema.RedactedFromValue(Schema.String) },
  destructive: true,
  handler: () => Effect.succeed("open")
})
const Porter = Agent.make("porter", { tools: [Unlock], retry: { baseDelay: 0 } })

const reason = new AiError.InternalProviderError({ description: "Overloaded" })
const model = scriptedModel([
  { text: "Let m", error: new AiError.AiError({ module: "test", method: "stream", reason }) },
  {
    reasoning: "It is locked.",
    text: ["One ", "moment."],
    calls: [{ id: "a", name: "unlock", arguments: { pin: "1234" } }]
  },
  "Come in."
])

it.live("a run's steps give its models, reasoning and calls across a pause, to its owner alone", () =>
  Effect.gen(function* () {
    const { runId, approvals, steps } = yield* Porter.handle("Open up.")
    const call = {
      callId: "a",
      tool: "unlock",
      arguments: { pin: "[secret]" },
      isFailure: false,
      approvalId: approvals[0]!.id
    }
    const first = { model: "scripted:scripted", reasoning: "It is locked.", text: "One moment." }
    expect(steps).toEqual([{ ...first, calls: [call] }])
    expect((yield* Runs.get(runId)).steps).toEqual(steps)

    yield* Porter.decide(call.approvalId, { approve: true })
    const resumed = yield* Porter.resume(runId)
    expect(yield* Runs.get(runId)).toEqual(resumed)
    expect(resumed.steps).toEqual([
      { ...first, calls: [{ ...call, result: "open" }] },
      { model: "scripted:scripted", reasoning: "", text: "Come in.", calls: [] }
    ])
    const refusal = yield* Effect.flip(Effect.provide(Runs.get(runId), layerPrincipal("bob")))
    expect(refusal._tag).toBe("NotFound")
  }).pipe(Effect.provide(Layer.mergeAll(model.layer, AgentStore.layerMemory, layerPrincipal("ada"))))
)

it.live("a run has only its own steps, also when it fails or is asked for again, and its events have none", () =>
  Effect.gen(function* () {
    const once = Runs.withKey("k")(Porter.handle("Hello."))
    const first = yield* once
    expect([first.steps.length, yield* once]).toEqual([1, first])

    const { run } = yield* Porter.withConversation(first.conversationId).handle("And?").pipe(Effect.flip)
    expect(run.steps).toMatchObject([{ text: "", calls: [{ tool: "knock", isFailure: true }] }])
    const events = yield* Stream.runCollect(Runs.events(run.runId))
    expect(Object.keys(events.at(-1).run)).not.toContain("steps")
  }).pipe(
    Effect.provide([
      scriptedModel(["Hello.", { calls: [{ name: "knock", arguments: {} }] }]).layer,
      AgentStore.layerMemory,
      layerPrincipal("ada")
    ])
  )
)
