import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Schema from "effect/Schema"
import { fork, Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import * as DurableClock from "effect/workflow/DurableClock"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import * as Workflow from "effect/workflow/Workflow"
import { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { DeclarationError } from "effect-spec-agents"
import type { ExecutionRecord } from "./records.ts"

/** Makes one pass through an execution. It gives the wait that follows, unless the execution has ended. */
export type TakeTurn = (id: string) => Effect.Effect<{ readonly turn: number; readonly wakeAt: number } | undefined>

/** Executions on `effect/workflow`, where each is a loop of turns and durable waits. */
export interface Engine {
  /** Starts an execution that has had no turn, or ends the wait that follows this one. Twice is as good as once. */
  readonly ring: (execution: Pick<ExecutionRecord, "id" | "turn">) => Effect.Effect<void>
  /** Takes the turns that fall to this process, until the Scope closes. */
  readonly attach: (takeTurn: TakeTurn) => Effect.Effect<void, never, Scope>
}

const Turns = Workflow.make("spec-agents", { payload: { id: Schema.String }, idempotencyKey: ({ id }) => id })

/** What ends the wait after a turn. It is a clock, so that a deadline rings it too. */
const alarm = (turn: number, duration: number = 0) => DurableClock.make({ name: `turn/${turn}`, duration })

export const makeEngine: Effect.Effect<Engine, never, WorkflowEngine | Scope> = Effect.gen(function* () {
  const engine = yield* WorkflowEngine
  const services = Context.omit(Scope, ParentSpan)(yield* Effect.context<never>())
  const isAttached = Latch.makeUnsafe()
  let attached: { readonly takeTurn: TakeTurn; readonly scope: Scope } | undefined

  const loop = Effect.fnUntraced(function* ({ id }: { readonly id: string }) {
    const instance = yield* WorkflowInstance
    while (true) {
      yield* isAttached.await
      if (!attached) continue
      const turn = Effect.forkIn(Effect.interruptible(attached.takeTurn(id)), attached.scope)
      const exit = yield* Effect.acquireUseRelease(turn, Fiber.await, Fiber.interrupt)
      if (Exit.isFailure(exit)) continue
      const wait = exit.value
      if (!wait) return
      const clock = alarm(wait.turn, Math.max(1, wait.wakeAt - (yield* Clock.currentTimeMillis)))
      if (wait.wakeAt < Infinity) yield* engine.scheduleClock(Turns, { executionId: id, clock })
      yield* DurableDeferred.await(clock.deferred)
      // It had rung already. Were it still awaited, its message would cut off the next turn.
      instance.awaitedDeferreds.clear()
    }
  })
  // A node fails for good the messages that it has no handler for. So a process that serves no workflow holds them.
  yield* engine.register(Turns, loop)

  return {
    ring: ({ id: executionId, turn }) => {
      const { deferred } = alarm(turn)
      const address = { workflowName: Turns._tag, executionId, deferredName: deferred.name }
      const send: Effect.Effect<unknown> =
        turn === 0
          ? engine.execute(Turns, { executionId, payload: { id: executionId }, discard: true })
          : engine.deferredDone(deferred, { ...address, exit: Exit.void })
      return send.pipe(
        Effect.withSpan("Workflows.wake", {}, { captureStackTrace: false }),
        Effect.asVoid,
        Effect.setContext(services)
      )
    },
    attach: Effect.fnUntraced(function* (takeTurn) {
      if (attached)
        return yield* Effect.die(
          new DeclarationError("Workflows", "a WorkflowStore serves one Workflows.layer; list them all in it.")
        )
      // Finalizers run in reverse, so no turn begins once those under way are being stopped.
      attached = { takeTurn, scope: yield* fork(yield* Effect.scope, "parallel") }
      yield* Effect.addFinalizer(() =>
        Effect.andThen(
          isAttached.close,
          Effect.sync(() => (attached = undefined))
        )
      )
      yield* isAttached.open
    })
  }
})
