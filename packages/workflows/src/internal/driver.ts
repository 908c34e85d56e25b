import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberMap from "effect/FiberMap"
import * as Schedule from "effect/Schedule"
import { fork, provide, Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import type { Principal } from "effect-spec-agents"
import {
  type AgentStore,
  PrincipalResolver,
  type Resolved,
  RunLimits,
  Runs,
  type StoreError
} from "effect-spec-agents/agent"
import { AgentDeps } from "effect-spec-agents/tools"
import { markIfFiring, scopeForRuns } from "#agent"
import { WorkflowStore } from "../WorkflowStore.ts"
import { Grace } from "./grace.ts"
import { blocked, type PassServices, type Rest, runPass, type Served } from "./pass.ts"
import { type ExecutionRecord, type Failure, isOpen, type WorkflowRepository } from "./records.ts"
import { standing } from "./views.ts"

/** Takes executions through their passes, on the engine. */
export interface Driver {
  /** Has an execution go on. `owner` is the principal of the request that asks for it, if there is one. */
  readonly wake: (execution: Pick<ExecutionRecord, "id" | "turn">, owner?: Principal) => Effect.Effect<void>
  /** Stops what an execution that has ended still has under way. */
  readonly halt: (id: string) => Effect.Effect<void, StoreError>
  /** Runs code with the app's services and none of its caller's. */
  readonly actingAs: <A, E>(who: Resolved, code: Effect.Effect<A, E, PassServices>) => Effect.Effect<A, E>
}

const maxTries = 10
const sweepInterval = "1 second"
const renewInterval = "1 second"
/** How long a request's principal is kept for the pass that the request asked for. */
const requestLife = "5 seconds"
const backoff = Schedule.min([Schedule.exponential("200 millis"), Schedule.spaced("10 seconds")])
/** The cure for a blocked execution is a new process, whose shards may take a while to come to it. */
const afterStart = Schedule.min([Schedule.exponential("5 seconds"), Schedule.spaced("10 minutes")])

export const notServed = (workflow: string): Failure => ({
  code: "not_served",
  message: `No workflow "${workflow}" is served, so this execution does nothing more. Serve its code under that name until its executions have ended, or cancel this one.`
})

export const makeDriver: (
  served: ReadonlyMap<string, Served>
) => Effect.Effect<Driver, never, WorkflowStore | AgentStore | PrincipalResolver | Scope> = Effect.fnUntraced(
  function* (served) {
    const [{ repository, engine }, resolver] = [yield* WorkflowStore, yield* PrincipalResolver]
    const { shutdownGrace } = yield* RunLimits
    const services = Context.omit(Scope, ParentSpan)(yield* Effect.context<AgentStore>())
    /** The turns that the engine has cut off, since this process stops or their executions move to another node. */
    const handedOver = new WeakSet<ExecutionRecord>()
    const requests = new Map<string, { readonly turn: number; readonly principal: Principal }>()
    const [passes, expiries] = [yield* FiberMap.make<string>(), yield* FiberMap.make<string>()]

    const actingAs: Driver["actingAs"] = ({ principal, state, seeds = Context.empty() }, code) =>
      Effect.setContext(
        Effect.provide(code, AgentDeps.layer({ user: principal, state })),
        Context.merge(services, seeds)
      )

    /** Cancels the runs that nothing waits for any more. */
    const cancelLeftovers = Effect.fnUntraced(function* (id: string) {
      const record = yield* repository.get(id)
      if (!record) return
      for (const { status, runId } of standing(record, yield* repository.entries(id))) {
        if (status !== "cancelled" || runId === undefined) continue
        const cancel = Effect.catchTag(Runs.cancel(runId), ["NotFound", "NotPermitted"], () => Effect.void)
        yield* actingAs({ principal: { ...record.owner } }, cancel)
      }
    })

    const failed = (code: string, message: string) =>
      Effect.map(Clock.currentTimeMillis, (endedAt): Rest => ({
        state: { status: "failed", error: { code, message }, endedAt },
        wakeAt: Infinity
      }))

    const work = Effect.fnUntraced(function* (record: ExecutionRecord) {
      const [workflow, request] = [served.get(record.workflow), requests.get(record.id)]
      if (record.tries > maxTries) {
        return yield* failed("crashed", `The workflow was cut off ${maxTries} times in a row without getting further.`)
      }
      if (!workflow) {
        return yield* blocked(record, notServed(record.workflow))
      }
      const { id, tenantId } = record.owner
      const found = yield* resolver.resolve(tenantId ? { id, tenantId } : { id }).pipe(
        Effect.tapError((error) => Effect.logWarning(`The execution ${record.id} waits for its principal`, error)),
        Effect.retry(backoff),
        Effect.orDie
      )
      const who = request?.turn === record.turn ? { ...found, principal: request.principal } : found
      if (!who) return yield* failed("owner_gone", "The workflow's owner no longer exists, so it did not go on.")
      const grace = Effect.suspend(() => (handedOver.has(record) ? Effect.sleep(shutdownGrace) : Effect.void))
      const pass = Effect.provideService(runPass(repository, workflow, record), Grace, grace)
      return yield* actingAs(who, markIfFiring(record.id)(pass))
    })

    /** Works until the execution ends or changes hands, which another node may cause at any time. */
    const workWhileHeld = (record: ExecutionRecord) => {
      const isHeld = Effect.orElseSucceed(repository.renew(record.id, record.turn), () => true)
      const lost = Effect.repeat(Effect.delay(isHeld, renewInterval), { while: (isHeld) => isHeld })
      return Effect.raceFirst(work(record), Effect.as(lost, undefined))
    }

    const takeTurn = Effect.fnUntraced(function* (id: string) {
      const record = yield* repository.begin(id)
      if (!record) return yield* Effect.as(cancelLeftovers(id), undefined)
      // A lease that cannot be given back runs out.
      yield* Effect.addFinalizer(() => Effect.ignore(repository.release(id, record.turn)))
      const exit = yield* Effect.acquireUseRelease(
        Effect.tap(Effect.forkChild(Effect.interruptible(workWhileHeld(record))), (fiber) =>
          FiberMap.set(passes, id, fiber)
        ),
        (fiber) => Effect.onInterrupt(Fiber.await(fiber), () => Effect.sync(() => handedOver.add(record))),
        Fiber.interrupt
      )
      const rest = Exit.hasInterrupts(exit) ? undefined : yield* exit
      if (rest) yield* repository.settle(id, record.turn, rest.state)
      yield* cancelLeftovers(id)
      const now = yield* repository.get(id)
      // Should a later pass have overtaken this one, the engine's is still the wait that counts.
      return now && isOpen(now) ? { turn: record.turn, wakeAt: rest ? rest.wakeAt : 0 } : undefined
    }, Effect.scoped)

    // The passes stop together with a server's runs, so that they all have the same grace.
    const turns = yield* fork(yield* scopeForRuns)
    yield* engine
      .attach((id) =>
        takeTurn(id).pipe(
          Effect.catchDefect(Effect.fail),
          Effect.tapError((error) => Effect.logWarning(`The execution ${id} will be tried again`, error)),
          Effect.retry(backoff),
          Effect.orDie,
          Effect.setContext(services)
        )
      )
      .pipe(provide(turns))

    const keepRinging = (executions: WorkflowRepository["due"], schedule: Schedule.Schedule<unknown>) =>
      Effect.flatMap(executions, (found) => Effect.forEach(found, engine.ring, { discard: true })).pipe(
        Effect.catchCause((cause) => Effect.logWarning("Workflows cannot be woken just now", cause)),
        Effect.repeat(schedule),
        Effect.forkScoped
      )
    // Deciding an approval tells nobody, and a process may die between a write and its message to the engine.
    yield* keepRinging(repository.due, Schedule.spaced(sweepInterval))
    yield* keepRinging(repository.blocked, afterStart)

    return {
      actingAs,
      wake: Effect.fnUntraced(function* (execution, principal) {
        if (principal) {
          requests.set(execution.id, { turn: execution.turn + 1, principal })
          const forget = Effect.sync(() => requests.delete(execution.id))
          yield* FiberMap.run(expiries, execution.id, Effect.delay(forget, requestLife))
        }
        yield* engine.ring(execution)
      }),
      halt: (id) => Effect.andThen(FiberMap.remove(passes, id), cancelLeftovers(id))
    } satisfies Driver
  }
)
