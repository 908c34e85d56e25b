import { describe, expect, layer } from "@effect/vitest"
import { Effect, Exit, Layer, Logger, Scope } from "effect"
import { TestClock } from "effect/testing"
import { Permission, Principal, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, PrincipalResolver, Recovery, Runs } from "effect-spec-agents/agent"
import { scriptedModel } from "effect-spec-agents/testing"
import { AgentDeps, SpecToolset } from "effect-spec-agents/tools"
import { watchApprovals } from "#agent"
import { databases } from "./databases.ts"
import { all, asAda, asColleague } from "./fixtures.ts"

class Pay extends ServiceSpec<Pay>()("pay", { description: "Pay." })
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.id === "sam") })
  .service(() => Effect.void) {}

class FreePay extends ServiceSpec<FreePay>()("free_pay", { description: "Pay." })
  .permissions(Permission.SignedIn)
  .service(() => Effect.void) {}

/** Versions of one agent, under a name that no other test has. */
const versions = () => {
  const name = `desk_${crypto.randomUUID().slice(0, 8)}`
  const having = (specs) => Agent.make(name, { toolsets: [SpecToolset.make(specs)] })
  return { first: having({ pay: Pay }), renamed: having({ send: Pay }), ungated: having({ pay: FreePay }) }
}
const above = (agent: Agent.Any) =>
  Agent.make("front", { tools: [AgentTool.make(agent, { name: "pay", description: "." })] })

/** The scripted model calls `pay`, and then says what it was told. */
const model = scriptedModel(({ results }) =>
  results[0] ? JSON.stringify(results[0].result) : { calls: [{ name: "pay", arguments: {} }] }
)
const delegating = scriptedModel(({ prompt, results }) =>
  results[0]
    ? JSON.stringify(results[0].result)
    : { calls: [{ name: "pay", arguments: prompt === "Pay." ? { prompt: "Go." } : {} }] }
)

/** Starts a server, and gives the way to stop it. */
const serve = Effect.fnUntraced(function* (agent: Agent.Any) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  yield* Scope.provide(watchApprovals([agent]), scope)
  return Scope.close(scope, Exit.void)
})

/** Lets a second pass on the test's clock, and the database answer. */
const tick = Effect.andThen(TestClock.adjust("1 second"), TestClock.withLive(Effect.sleep(3)))
const waitsFor = (runId: string) => Effect.map(Runs.get(runId), ({ approvals }) => approvals.length)
const told = expect.objectContaining({ status: "completed", text: expect.stringContaining("was removed or changed") })

const memory = { name: "memory", layer: Layer.merge(AgentStore.layerMemory, Transactor.layerNone) }

describe.each([memory, ...databases])("$name", (store) => {
  const App = Layer.mergeAll(Pay.layer, FreePay.layer, model.layer, Logger.layer([])).pipe(
    Layer.provideMerge(store.layer)
  )
  layer(App)((it) => {
    const rule = (name: string, body) =>
      it.effect(name, () =>
        asAda(Principal.use((user) => Effect.provide(Effect.scoped(Effect.gen(body)), AgentDeps.layer({ user }))))
      )

    for (const change of ["renamed", "ungated"] as const) {
      rule(`an approval of a spec that is ${change} ends when its run is resumed, with one record`, function* () {
        const agents = versions()
        const { runId } = yield* agents.first.handle("Pay.")
        expect(yield* agents[change].resume(runId)).toEqual(told)
        const records = yield* all((yield* AgentStore).audit.list({ runId }))
        expect(records.map(({ outcome }) => outcome)).toEqual(["withdrawn", "approval_required"])
      })
    }

    rule("so does a sub-agent's", function* () {
      const { first, renamed } = versions()
      const run = yield* Effect.flatMap(above(first).handle("Pay."), ({ runId }) => above(renamed).resume(runId)).pipe(
        Effect.provide(delegating.layer)
      )
      expect(run).toEqual(told)
    })

    rule("it ends without anyone asking, but only once no server has the spec", function* () {
      const { first, renamed } = versions()
      const stop = yield* serve(first)
      const { runId } = yield* first.handle("Pay.")
      const resolver = PrincipalResolver.layer((principal) => Effect.succeed({ principal }))
      yield* Layer.build(Layer.provide(Recovery.layer([renamed]), resolver))
      yield* Effect.replicateEffect(tick, 25)
      expect([(yield* renamed.resume(runId)).status, yield* waitsFor(runId)]).toEqual(["awaiting_approval", 1])
      yield* stop
      const run = yield* Effect.repeat(Effect.andThen(tick, Runs.get(runId)), {
        until: (run) => run.status === "completed"
      })
      expect(run).toEqual(told)
    })

    rule("a server of other agents leaves it alone", function* () {
      const { runId } = yield* versions().first.handle("Pay.")
      yield* serve(versions().renamed)
      yield* Effect.replicateEffect(tick, 25)
      expect(yield* waitsFor(runId)).toBe(1)
    })

    rule("a call that was approved waits for a process that has its spec", function* () {
      const { first, renamed } = versions()
      yield* serve(first)
      const { runId, approvals } = yield* first.handle("Pay.")
      yield* asColleague("sam")(first.decide(approvals[0]!.id, { approve: true }))
      expect(yield* Effect.flip(renamed.resume(runId))).toMatchObject({ status: 503, code: "served_elsewhere" })
      expect(yield* first.resume(runId)).toMatchObject({ status: "completed", text: "{}" })
    })

    rule(
      "without servers, code that was at work before the approval takes it for a newer process's, for an hour",
      function* () {
        const { first: newer, renamed: older } = versions()
        yield* Effect.andThen(older.handle("Pay."), tick)
        const { runId } = yield* newer.handle("Pay.")
        expect((yield* older.resume(runId)).approvals).toHaveLength(1)
        yield* TestClock.adjust("1 hour")
        expect(yield* older.resume(runId)).toEqual(told)
      }
    )
  })
})
