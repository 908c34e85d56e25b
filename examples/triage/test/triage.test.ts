import { Effect, Layer } from "effect"
import { AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { expect, it } from "vitest"
import { script } from "../Script.ts"
import { Triage } from "../Triage.ts"

const services = Workflows.layer([Triage]).pipe(
  Layer.provide(WorkflowStore.layerMemory),
  Layer.provide([
    AgentStore.layerMemory,
    script.layer,
    PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
  ])
)

it("drafts nothing for spam, and takes the reviewer's own reply over the draft", () =>
  Effect.gen(function* () {
    const tickets = [
      { id: "T1", text: "My invoice is wrong." },
      { id: "T2", text: "Cheap watches!" }
    ]
    const { id } = yield* Workflows.start(Triage, { tickets })
    const { questions } = yield* Workflows.settled(id)
    yield* Workflows.answer(id, questions[0].id, { send: true, reply: "Fixed." })
    expect(yield* Workflows.result(Triage, id)).toEqual([
      { id: "T1", outcome: "approved", text: "Fixed." },
      { id: "T2", outcome: "ignored" }
    ])
    expect(script.requests).toHaveLength(3)
  }).pipe(Effect.provide([services, layerPrincipal("ada")]), Effect.runPromise))
