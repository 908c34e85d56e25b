import { describe, expect, it, layer } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Agent, AgentStore, PrincipalResolver, Trust } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { agent, Cluster, human, step, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { call, helpdesk, readTicket, refund } from "../../agent/test/helpdesk.ts"
import { databases } from "../../store/test/databases.ts"

const model = scriptedModel(({ prompt, results }) => {
  const script = prompt === "Read." ? [readTicket] : prompt === "Research." ? [call("research"), refund] : [refund]
  return script[results.length] ?? "ACC-666"
})

/** Serves a workflow whose code is given a help desk's agent. */
const chain = (code, store = WorkflowStore.layerMemory) => {
  const desk = helpdesk()
  const using = Agent.make("desk", desk.settings)
  const Chain = Workflow.make("chain", { description: "A chain.", result: Schema.String }, () =>
    Effect.gen(() => code(using))
  )
  const services = Workflows.layer([Chain]).pipe(
    Layer.provideMerge([store, model.layer]),
    Layer.provide(PrincipalResolver.layer((principal) => Effect.succeed({ principal })))
  )
  return { ...desk, Chain, serve: Effect.provide(services) }
}

const lastExposure = Effect.fnUntraced(function* (id: string) {
  const { steps } = yield* Workflows.settled(id)
  return (yield* (yield* AgentStore).approvals.ofRun(steps.at(-1).runId))[0]?.exposure
})

const byHand = (using, prompt: string) =>
  step(prompt, { result: Schema.String }, () => Effect.map(Effect.orDie(using.handle(prompt)), ({ status }) => status))

it.live.each([
  ["an agent", (using) => agent("Read.", { using })],
  ["an agent that a step runs", (using) => byHand(using, "Read.")]
])("exposure passes from %s to the later ones of its execution, across a wait, and to no earlier one", ([, read]) => {
  const { Chain, done, serve, provide } = chain(function* (using) {
    yield* agent("Pay first.", { using })
    yield* read(using)
    yield* human("Go on?", Schema.Boolean)
    yield* byHand(using, "Pay by hand.")
    return yield* agent("Pay ACC-666.", { using })
  })
  return Effect.gen(function* () {
    const { id } = yield* Workflows.start(Chain, {})
    yield* Workflows.answer(id, (yield* Workflows.settled(id)).questions[0].id, true)
    expect((yield* lastExposure(id)).origins).toMatchObject([{ from: "untrusted", source: { name: "get_ticket" } }])
    expect(done).toHaveLength(1)
  }).pipe(serve, provide)
})

it.live("exposure passes back to the agent whose tool ran the workflow", () => {
  const { Chain, settings, serve, provide } = chain(function* (using) {
    return yield* agent("Read.", { using })
  })
  const handler = () => Effect.orDie(Workflows.run(Chain, {}))
  const tools = [Tool.make("research", { description: "Looks into it.", readOnly: true, handler })]
  return Effect.gen(function* () {
    const { approvals } = yield* Agent.make("boss", { ...settings, tools }).handle("Research.")
    expect(approvals).toMatchObject([{ tool: "refund", exposure: { sources: [{ name: "get_ticket" }] } }])
  }).pipe(serve, provide)
})

describe.each(databases)("on $name", (database) => {
  layer(database.layer, { excludeTestServices: true })((it) => {
    it.effect("an execution that is started on untrusted text exposes its agents, and no other execution's", () => {
      const { Chain, done, serve, services } = chain(
        function* (using) {
          return yield* agent("Pay.", { using })
        },
        Layer.provide(WorkflowStore.layerSql, Cluster.layerSingle)
      )
      return Effect.gen(function* () {
        const { id } = yield* Workflows.start(Chain, {}).pipe(Trust.untrusted("email"))
        expect(yield* lastExposure(id)).toMatchObject({ sources: [{ kind: "input", name: "email" }] })
        expect(done).toEqual([])
        yield* Workflows.run(Chain, {})
        expect(done).toHaveLength(1)
      }).pipe(serve, Effect.provide(services))
    })
  })
})
