import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Agent, AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { agent, human, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { helpdesk, readTicket, refund } from "../../agent/test/helpdesk.ts"

it.live(
  "exposure passes from an agent to the later ones of its execution, across a wait, and to no earlier one",
  () => {
    const desk = helpdesk()
    const using = Agent.make("desk", desk.settings)
    const model = scriptedModel(({ prompt, results }) =>
      results.length > 0 ? "ACC-666" : prompt === "Read." ? readTicket : refund
    )
    const Chain = Workflow.make("chain", { description: "A chain.", result: Schema.String }, () =>
      Effect.gen(function* () {
        yield* agent("Pay first.", { using })
        const account = yield* agent("Read.", { using })
        yield* human("Go on?", Schema.Boolean)
        return yield* agent(`Pay ${account}.`, { using })
      })
    )
    const services = Workflows.layer([Chain]).pipe(
      Layer.provide([WorkflowStore.layerMemory, model.layer]),
      Layer.provide(PrincipalResolver.layer((principal) => Effect.succeed({ principal })))
    )
    return Effect.gen(function* () {
      const { id } = yield* Workflows.start(Chain, {})
      yield* Workflows.answer(id, (yield* Workflows.settled(id)).questions[0].id, true)
      const { steps } = yield* Workflows.settled(id)
      const [approval] = yield* (yield* AgentStore).approvals.ofRun(steps.at(-1).runId)
      expect(desk.done).toHaveLength(1)
      expect(approval.exposure.origins).toMatchObject([{ from: "untrusted", source: { name: "get_ticket" } }])
    }).pipe(Effect.provide(services), desk.provide)
  }
)
