import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Stream } from "effect"
import { Principal } from "effect-spec-agents"
import { Agent, AgentStore, Runs, StoreError } from "effect-spec-agents/agent"
import { RunContext, type Tool } from "effect-spec-agents/tools"
import type { RunChange } from "#agent"
import {
  allResults,
  as,
  call,
  calls,
  cancel,
  Clerk,
  codes,
  during,
  failureTag,
  note,
  people,
  refusal,
  scenario,
  shopping,
  tool,
  write,
  writes
} from "./shop.ts"

/** An agent whose tool `hold` stops in its first call until it is released. `entered` gives the run that made it. */
const holding = (metadata: Partial<Tool.ToolMetadata> = {}) => {
  const [entered, released] = [Deferred.makeUnsafe<RunContext["Service"]>(), Deferred.makeUnsafe<void>()]
  const keys: Array<string> = []
  const hold = Effect.fnUntraced(function* () {
    const run = yield* RunContext
    if (keys.push(run.idempotencyKey) > 1) return
    yield* Deferred.succeed(entered, run)
    yield* Effect.onInterrupt(Deferred.await(released), () => write("interrupted"))
  })
  const agent = Agent.make("a", { tools: [tool("hold", hold, metadata)], capabilities: [shopping] })
  return { agent, keys, entered: Deferred.await(entered), release: Deferred.succeed(released, undefined) }
}
const held = [calls(note("a"), call("hold"), note("b")), "Done."]

/** The same records, as another process has them. `commit` may stand between its workers and the store. */
const elsewhere = (
  commit: (change: RunChange, write: ReturnType<AgentStore["Service"]["runs"]["commit"]>) => typeof write = (
    _,
    write
  ) => write
) =>
  Effect.provide(
    AgentStore.layer(
      AgentStore.useSync(({ runs, ...store }) => ({
        ...store,
        runs: {
          ...runs,
          commit: (run, change) => commit(change, runs.commit(run, change)),
          renew: (run, millis) => commit({}, runs.renew(run, millis))
        }
      }))
    )
  )
const down = new StoreError({ message: "The store is down." })

describe("cancelling", () => {
  it.effect(
    "interrupts the call under way; what ran stays, and the next prompt is told what did not",
    scenario(held, function* (model) {
      const { agent, entered } = holding()
      const fiber = yield* Effect.forkChild(Stream.runCollect(agent.stream("Go.")))
      const { runId, conversationId } = yield* entered
      expect((yield* Runs.cancel(runId)).status).toBe("cancelled")
      const events = yield* Fiber.join(fiber)
      expect(events.at(-1)).toMatchObject({ type: "run_finished", run: { status: "cancelled" } })
      expect(yield* Stream.runCollect(Runs.events(runId))).toEqual(events)
      expect(yield* Stream.runCollect(agent.resumeStream(runId))).toEqual(events.slice(-1))
      yield* agent.withConversation(conversationId).handle("And now?")
      expect(allResults(model)).toMatchObject([{}, refusal("outcome_unknown"), refusal("cancelled")])
      expect(yield* writes).toEqual(["note a", "interrupted"])
    })
  )

  it.effect(
    "interrupting handle cancels the run, and its usage is kept",
    scenario([{ ...calls(call("hold")), usage: { outputTokens: 4 } }], function* () {
      const { agent, entered } = holding()
      const fiber = yield* Effect.forkChild(agent.handle("Go."))
      const { runId } = yield* entered
      yield* Fiber.interrupt(fiber)
      expect(yield* Runs.get(runId)).toMatchObject({ status: "cancelled", usage: { outputTokens: 4 } })
    })
  )

  it.effect(
    "leaving stream early cancels the run",
    scenario(
      () => Effect.never,
      function* () {
        const [first] = yield* Stream.runCollect(Stream.take(Clerk.stream("Go."), 1))
        expect(first?.type === "run_started" && (yield* Runs.get(first.runId)).status).toBe("cancelled")
      }
    )
  )

  it.effect(
    "a run that has ended stays as it is",
    scenario(["Hi."], function* () {
      const run = yield* Clerk.handle("Hello.")
      expect(yield* Runs.cancel(run.runId)).toEqual(run)
    })
  )

  it.effect(
    "from another process stops the worker at its next heartbeat",
    scenario(held, function* () {
      const { agent, entered } = holding()
      const { result } = yield* agent.fork({ prompt: "Go." })
      yield* elsewhere()(Runs.cancel((yield* entered).runId))
      expect((yield* during("4 seconds", result)).status).toBe("cancelled")
      expect(yield* writes).toEqual(["note a", "interrupted"])
    })
  )

  it.effect(
    "nobody else can see, follow, resume or cancel a run",
    scenario(held, function* () {
      const { agent, entered, release } = holding()
      const { runId, result } = yield* agent.fork({ prompt: "Go." })
      yield* entered
      const attempts = Effect.all([
        failureTag(Runs.get(runId)),
        failureTag(Runs.cancel(runId)),
        failureTag(Stream.runDrain(Runs.events(runId))),
        failureTag(agent.resume(runId))
      ])
      for (const person of [people.bob, people.otherAda])
        expect(yield* as(person)(attempts)).toEqual(Array(4).fill("NotFound"))
      expect(yield* as(Principal.anonymous)(attempts)).toEqual(Array(4).fill("NotPermitted"))
      yield* release
      expect((yield* result).status).toBe("completed")
    })
  )
})

describe("resuming", () => {
  it.effect(
    "a run under way is waited for, here and from another process",
    scenario(held, function* (model) {
      const { agent, entered, release } = holding()
      const { runId, result } = yield* agent.fork({ prompt: "Go." })
      yield* entered
      const waiting = yield* Effect.forkChild(
        Effect.all([agent.resume(runId), elsewhere()(agent.resume(runId))], { concurrency: 2 })
      )
      yield* during("30 seconds", Effect.void)
      yield* release
      const run = yield* result
      expect(yield* during("1 second", Fiber.join(waiting))).toMatchObject([run, run])
      expect([run.status, model.requests.length]).toEqual(["completed", 2])
    })
  )

  it.effect(
    "another agent's run is refused by name",
    scenario([calls(cancel("o1"))], function* () {
      const { runId } = yield* Clerk.handle("Cancel.")
      expect((yield* Effect.flip(Agent.make("other", {}).resume(runId))).message).toBe(
        'The run belongs to the agent "clerk".'
      )
    })
  )

  it.effect(
    "event ids go on rising after a pause",
    scenario([calls(cancel("o1")), "Done."], function* () {
      const { runId, events, result } = yield* Clerk.fork({ prompt: "Cancel." })
      yield* Clerk.decide((yield* result).approvals[0]!.id, { approve: true })
      const [before, after] = [yield* Stream.runCollect(events), yield* Stream.runCollect(Clerk.resumeStream(runId))]
      expect(after[0]).toMatchObject({ id: before.length + 1, type: "run_started", resumed: true })
      expect(yield* Stream.runCollect(Runs.events(runId))).toEqual([...before, ...after])
    })
  )

  for (const [metadata, code, attempts] of [
    [{}, "outcome_unknown", 1],
    [{ idempotent: true }, "ok", 2],
    [{ readOnly: true }, "ok", 2]
  ] as const) {
    it.effect(
      `after a shutdown, a call that had begun with ${JSON.stringify(metadata)} is ${code}`,
      scenario(held, function* (model) {
        const { agent, entered, keys } = holding(metadata)
        const { runId } = yield* Effect.scoped(Effect.andThen(agent.fork({ prompt: "Go." }), entered))
        expect((yield* agent.resume(runId)).status).toBe("completed")
        expect([codes(model), keys]).toEqual([["ok", code, "ok"], Array(attempts).fill(keys[0])])
        expect(yield* writes).toEqual(["note a", "interrupted", "note b"])
      })
    )
  }

  it.effect(
    "a worker that falls silent is taken over, and commits nothing when it wakes",
    scenario(held, function* (model) {
      const { agent, entered, release } = holding()
      const silent = elsewhere((change, write) => (change.state || change.started ? write : Effect.void))
      const first = yield* Effect.forkChild(silent(agent.handle("Go.")))
      const { runId } = yield* entered
      const events = yield* during("11 seconds", Stream.runCollect(agent.resumeStream(runId)))
      expect(events.slice(0, 2)).toMatchObject([{ type: "run_started", resumed: true }, { type: "step_discarded" }])
      yield* release
      expect((yield* Fiber.join(first)).status).toBe("completed")
      expect([codes(model), yield* writes]).toEqual([
        ["ok", "outcome_unknown", "ok"],
        ["note a", "note b"]
      ])
    })
  )

  it.effect(
    "a store that fails leaves the run resumable, and repeats no write",
    scenario([calls(note("a"), note("b")), "Done."], function* (model) {
      const failing = elsewhere((change, write) => (change.message?.callId ? down : write))
      const runId = yield* failing(
        Effect.gen(function* () {
          const { runId, result } = yield* Clerk.fork({ prompt: "Go." })
          expect(yield* Effect.flip(result)).toBe(down)
          return runId
        })
      )
      expect((yield* during("11 seconds", Clerk.resume(runId))).status).toBe("completed")
      expect([codes(model), yield* writes]).toEqual([
        ["outcome_unknown", "ok"],
        ["note a", "note b"]
      ])
    })
  )

  it.effect(
    "a run that stopped just after its third refusal gets no fourth try",
    scenario(
      () => calls(cancel("bobs"), cancel("bobs"), cancel("bobs")),
      function* (model) {
        const failing = elsewhere((change, write) => (change.state?.status === "failed" ? down : write))
        const { runId } = yield* failing(Effect.tap(Clerk.fork({ prompt: "Go." }), ({ result }) => Effect.flip(result)))
        expect(yield* during("11 seconds", Effect.flip(Clerk.resume(runId)))).toMatchObject({ code: "not_permitted" })
        expect(model.requests).toHaveLength(1)
      }
    )
  )
})
