import { Deferred, Effect, Exit, Fiber, Layer, Queue, References, Schema, Scope, Stream } from "effect"
import { Agent, PrincipalResolver, RunLimits, Runs } from "effect-spec-agents/agent"
import { Maintenance, Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, Tool } from "effect-spec-agents/tools"
import { agent, Cluster, human, step, Workflow, Workflows, WorkflowStore } from "effect-spec-agents/workflows"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { serverUrl, throwawayUrl } from "../../store/test/databases.ts"
import { freePort } from "./freePort.ts"

let paid = 0
const Payer = Agent.make("payer", {
  tools: [Tool.make("pay", { description: "Pays.", destructive: true, handler: () => Effect.sync(() => ++paid) })]
})
const Pay = Workflow.make("pay", { description: "Asks, then pays.", result: Schema.String }, () =>
  Effect.andThen(human("Pay?", Schema.Boolean), agent("pay", { using: Payer }))
)
const Hang = Workflow.make("hang", { description: "Never ends.", result: Schema.String }, () => agent("hang"))

describe.runIf(serverUrl)("on two live nodes", () => {
  const scope = Scope.makeUnsafe()
  /** The model calls that wait for the test to give their reply. */
  const calls = Effect.runSync(Queue.unbounded())
  const nodes = []

  const modelAt = (node: number) =>
    scriptedModel(({ prompt, results }) => {
      if (prompt === "pay") return results.length > 0 ? "Paid." : { calls: [{ name: "pay" }] }
      const [reply, stopped] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
      return Effect.andThen(Queue.offer(calls, { node, prompt, reply, stopped }), Deferred.await(reply)).pipe(
        Effect.ensuring(Deferred.succeed(stopped, undefined))
      )
    })
  const asked = (prompt: string) => Effect.repeat(Queue.take(calls), { until: (call) => call.prompt === prompt })

  /** Its step is slow to stop: it waits for the test's reply. */
  const busyAt = (node: number) =>
    Workflow.make("busy", { description: "Never ends." }, () =>
      step("work", {}, () => {
        const [reply, stopped] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
        return Effect.andThen(Queue.offer(calls, { node, prompt: "busy", reply, stopped }), Effect.never).pipe(
          Effect.ensuring(Effect.andThen(Deferred.succeed(stopped, undefined), Deferred.await(reply)))
        )
      })
    )

  beforeAll(async () => {
    const url = await Effect.runPromise(Scope.provide(throwawayUrl, scope))
    for (const node of [0, 1]) {
      const layer = Workflows.layer([Pay, Hang, busyAt(node)]).pipe(
        Layer.provide(Layer.provide(WorkflowStore.layerSql, Cluster.layer({ address: await freePort() }))),
        Layer.provideMerge([
          Store.layerPostgres({ url }),
          modelAt(node).layer,
          PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
        ]),
        Layer.provide(Layer.succeed(References.MinimumLogLevel, "Error"))
      )
      nodes.push(await Effect.runPromise(Layer.buildWithScope(layer, scope)))
    }
  })
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

  const at = (node: number, effect) => Effect.provideContext(effect, nodes[node])
  const test = (body) => () =>
    Effect.gen(body).pipe(
      Effect.scoped,
      Effect.provide([layerPrincipal("ada"), AgentDeps.layer({ user: { id: "ada" } })]),
      Effect.runPromise
    )

  it(
    "an execution is answered, approved and followed from where another node's stream stopped",
    test(function* () {
      const { id } = yield* at(0, Workflows.start(Pay, {}))
      const waits = Stream.takeUntil(Workflows.events(id), ({ execution }) => execution.status === "waiting")
      const last = (yield* at(0, Stream.runCollect(waits))).at(-1)
      yield* at(1, Workflows.answer(id, last.execution.questions[0].id, true))
      const { approvalId } = (yield* at(1, Workflows.settled(id))).steps.at(-1)
      yield* at(0, Payer.decide(approvalId, { approve: true }))
      const rest = yield* at(1, Stream.runCollect(Workflows.events(id, last.id)))
      expect(rest[0].id).toBeGreaterThan(last.id)
      expect([rest.at(-1).execution.result, paid]).toEqual(["Paid.", 1])
    })
  )

  it(
    "cancelling an execution stops its model call at the other node",
    test(function* () {
      const { id } = yield* at(0, Workflows.start(Hang, {}))
      const { node, stopped } = yield* asked("hang")
      const { steps } = yield* at(1 - node, Workflows.cancel(id))
      yield* Deferred.await(stopped)
      const [execution, run] = yield* at(node, Effect.all([Workflows.get(id), Runs.get(steps[0].runId)]))
      expect([execution.status, run.status]).toEqual(["cancelled", "cancelled"])
    })
  )

  it(
    "cancelling an execution stops its step at the other node, and erasing waits until it has stopped",
    test(function* () {
      const { id } = yield* at(0, Workflows.startNamed("busy", {}))
      const { node, reply, stopped } = yield* asked("busy")
      const erase = at(
        1 - node,
        Maintenance.use(({ eraseOwner }) => eraseOwner({ id: "ada", tenantId: undefined }))
      )
      yield* at(1 - node, Workflows.cancel(id))
      yield* Deferred.await(stopped)
      const erasing = yield* Effect.forkChild(erase)
      const meanwhile = yield* Effect.delay(Effect.result(at(node, Workflows.get(id))), 300)
      yield* Deferred.succeed(reply, undefined)
      expect(meanwhile.success.status).toBe("cancelled")
      expect((yield* Fiber.join(erasing)).workflow_executions).toBeGreaterThan(0)
    })
  )

  it(
    "cancelling a run stops its model call at the other node",
    test(function* () {
      const { runId, result } = yield* at(0, Payer.fork({ prompt: "stop" }))
      const { stopped } = yield* asked("stop")
      yield* at(1, Runs.cancel(runId))
      yield* Deferred.await(stopped)
      expect((yield* result).status).toBe("cancelled")
    })
  )

  it(
    "a run's stream goes on at the other node, with nothing repeated",
    test(function* () {
      const { runId, events } = yield* at(0, Payer.fork({ prompt: "talk" }))
      const [first] = yield* Stream.runCollect(Stream.take(events, 1))
      const { reply } = yield* asked("talk")
      const [rest] = yield* Effect.all(
        [at(1, Stream.runCollect(Runs.events(runId, first.id))), Effect.delay(Deferred.succeed(reply, "Hello."), 100)],
        { concurrency: 2 }
      )
      expect(rest[0].id).toBeGreaterThan(first.id)
      expect(rest.at(-1)).toMatchObject({ type: "run_finished", run: { status: "completed", text: "Hello." } })
    })
  )
})

it.runIf(serverUrl)("a node that joins repeats no step that another has under way", () =>
  Effect.gen(function* () {
    const [url, begun, mayEnd] = [yield* throwawayUrl, yield* Queue.unbounded(), yield* Deferred.make()]
    const Credit = Workflow.make("credit", { description: "Credits." }, () =>
      step("credit", {}, (key) => Effect.andThen(Queue.offer(begun, key), Deferred.await(mayEnd)))
    )
    const join = Effect.flatMap(Effect.promise(freePort), (address) =>
      Workflows.layer([Credit]).pipe(
        Layer.provide(Layer.provide(WorkflowStore.layerSql, Cluster.layer({ address }))),
        Layer.provide([
          Store.layerPostgres({ url }),
          PrincipalResolver.layer((principal) => Effect.succeed({ principal })),
          RunLimits.layer({ shutdownGrace: "1 minute" })
        ]),
        Layer.fresh,
        Layer.build
      )
    )
    const first = yield* join
    const all = yield* Effect.provideContext(Effect.replicateEffect(Workflows.start(Credit, {}), 10), first)
    yield* Effect.replicateEffect(Queue.take(begun), all.length)
    // About half of the executions are to move meanwhile.
    yield* Effect.andThen(join, Effect.sleep("4 seconds"))
    yield* Deferred.succeed(mayEnd, undefined)
    yield* Effect.provideContext(
      Effect.forEach(all, ({ id }) => Workflows.result(Credit, id)),
      first
    )
    expect(yield* Queue.size(begun)).toBe(0)
  }).pipe(
    Effect.scoped,
    Effect.provide([layerPrincipal("ada"), Layer.succeed(References.MinimumLogLevel, "Error")]),
    Effect.runPromise
  )
)
