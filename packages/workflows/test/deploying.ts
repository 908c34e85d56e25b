// Deploys one version of a workflow after another on the same store. The model is scripted.
import { Effect, Layer, References, Schedule, Schema } from "effect"
import { Agent, AgentStore, PrincipalResolver } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"
import { human, step, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"

export class Refused extends Schema.TaggedError<Refused>()("Refused", {}) {}

export const define = (run, options = {}, name = "test") =>
  Workflow.make(name, { description: "A test.", result: Schema.Json, ...options }, run)

/** Runs calls one after another, and gives what each gave. */
export const inTurn = (...calls) => Effect.map(Effect.all(calls), (all) => all.map((one) => one ?? null))
export const atOnce = (...calls) => Effect.all(calls, { concurrency: "unbounded" })
export const ask = (question = "Go on?") => human(question, Schema.Boolean)

export const memory = Layer.provideMerge(WorkflowStore.layerMemory, AgentStore.layerMemory)

/** `done` lists all that reached the world outside: each model call, tool call and step. */
export const makeWorld = () => {
  const [done, keys] = [[] as Array<string>, [] as Array<string>]
  const does = (what: string) => Effect.sync(() => void done.push(what))
  const model = scriptedModel(({ prompt, results }) => {
    if (results.length > 0) return "Closed."
    const reply = prompt.startsWith("Close") ? { calls: [{ name: "close" }] } : `re: ${prompt}`
    return Effect.andThen(does(prompt), prompt === "hang" ? Effect.never : Effect.succeed(reply))
  })
  const close = Tool.make("close", { description: "Closes.", destructive: true, handler: () => does("closed") })
  return {
    done,
    keys,
    Clerk: Agent.make("clerk", { tools: [close] }),
    work: (name: string) => step(name, {}, (key) => Effect.suspend(() => (keys.push(key), does(name)))),
    refusal: step("refuse", { errors: [Refused] }, () => Effect.delay(new Refused(), 200)),
    services: Layer.mergeAll(
      model.layer,
      layerPrincipal("ada"),
      PrincipalResolver.layer((principal) => Effect.succeed({ principal })),
      Layer.succeed(References.MinimumLogLevel, "Error")
    )
  }
}

export const deployed = (workflow, work) => Effect.provide(work, Workflows.layer([workflow]))

export const begin = (workflow, args = {}) =>
  Effect.flatMap(Workflows.start(workflow, args), ({ id }) => Workflows.settled(id))

export const until = (id: string, isThere) =>
  Effect.repeat(Workflows.get(id), { until: isThere, schedule: Schedule.passthrough(Schedule.spaced(20)) })

/** Says yes to all that an execution asks, until it ends or is blocked anew. */
export const finish = Effect.fnUntraced(function* ({ id, version }, { Clerk }) {
  let execution = yield* until(
    id,
    (now) => now.status === "waiting" || (now.version > version && now.status !== "running")
  )
  while (execution.status === "waiting") {
    const [{ questions, steps }, seen] = [execution, execution.version]
    const approvalId = steps.find((step) => step.approvalId)?.approvalId
    if (approvalId) yield* Clerk.decide(approvalId, { approve: true })
    else yield* Effect.catchTag(Workflows.answer(id, questions.at(-1).id, true), "Conflict", () => Effect.void)
    execution = yield* until(id, (now) => now.version > seen && now.status !== "running")
  }
  return execution
})
