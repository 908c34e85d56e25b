import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Runs } from "effect-spec-agents/agent"
import { calls, cancel, Clerk, people, scenario, write, writes } from "./shop.ts"

/** Notes each signal, with the status that the store has as it arrives. */
const listen = Effect.forEach(["started", "completed", "failed", "approvalRequested"] as const, (name) =>
  Clerk.on(name, ({ run }) => Effect.flatMap(Runs.get(run.runId), ({ status }) => write(`${name}: ${status}`)))
)

it.effect(
  "started is sent once, and each signal after what it tells of is stored",
  scenario([calls(cancel("o1"), cancel("o2")), "Done."], function* () {
    yield* listen
    const { runId, approvals } = yield* Clerk.handle("Cancel.")
    yield* Clerk.resume(runId)
    for (const { id } of approvals) yield* Clerk.decide(id, { approve: false })
    yield* Effect.andThen(Clerk.resume(runId), Clerk.resume(runId))
    expect(yield* writes).toEqual([
      "started: running",
      ...Array(2).fill("approvalRequested: awaiting_approval"),
      "completed: completed"
    ])
  })
)

it.effect(
  "a failed run sends failed, and a cut-off one is not completed",
  scenario([{ finish: "content-filter" }, { text: "Ha", finish: "length" }], function* () {
    yield* listen
    yield* Effect.andThen(Effect.flip(Clerk.handle("One.")), Clerk.handle("Two."))
    expect(yield* writes).toEqual(["started: running", "failed: failed", "started: running"])
  })
)

it.effect(
  "approvalRequested names the agent, the user and the approval",
  scenario([calls(cancel("o1"))], function* () {
    const signals: Array<unknown> = []
    yield* Clerk.on("approvalRequested", (signal) => Effect.sync(() => signals.push(signal)))
    const { steps: _, ...run } = yield* Clerk.handle("Cancel.")
    expect(signals).toEqual([{ agent: "clerk", user: people.ada, run, approval: run.approvals[0] }])
  })
)

it.effect(
  "a handler that fails harms neither the run nor the next handler",
  scenario(["Hi."], function* () {
    yield* Clerk.on("started", () => Effect.fail("no"))
    yield* Clerk.on("completed", () => JSON.parse("no"))
    yield* listen
    expect((yield* Clerk.handle("Hello.")).status).toBe("completed")
    expect(yield* writes).toHaveLength(2)
  })
)

it.effect(
  "a subscription ends with its Scope",
  scenario(["Hi."], function* () {
    yield* Effect.scoped(listen)
    yield* Clerk.handle("Hello.")
    expect(yield* writes).toEqual([])
  })
)

it.effect(
  "a reader that leaves at run_finished does not cut a handler short",
  scenario([calls(cancel("o1"))], function* () {
    yield* Clerk.on("approvalRequested", () => Effect.delay(write("mailed"), "1 second"))
    yield* Stream.runDrain(Stream.takeUntil(Clerk.stream("Cancel."), ({ type }) => type === "run_finished"))
    yield* TestClock.adjust("1 second")
    expect(yield* writes).toEqual(["mailed"])
  })
)

it.effect(
  "a handler may decide the approval and resume the run",
  scenario([calls(cancel("o1")), "Done."], function* () {
    yield* Clerk.on("approvalRequested", ({ approval, run }) =>
      Effect.andThen(Clerk.decide(approval.id, { approve: true }), Clerk.resume(run.runId))
    )
    const { runId } = yield* Clerk.handle("Cancel.")
    expect((yield* Runs.get(runId)).status).toBe("completed")
  })
)
