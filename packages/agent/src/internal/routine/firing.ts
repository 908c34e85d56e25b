import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { type CurrentPrincipal, Principal } from "effect-spec-agents"
import { digestOf } from "#kernel"
import { AgentStore } from "../../AgentStore.ts"
import { PrincipalResolver, type Resolved } from "../../PrincipalResolver.ts"
import { type Notice, whose } from "../../records/Notice.ts"
import type { DueRoutine, Firing, Task } from "../../records/RoutineRepository.ts"
import { drain } from "../process/drain.ts"
import { firingId } from "./inFiring.ts"
import { nextTime } from "./times.ts"

/** Starts the tasks of one kind. A failure is taken to pass, and the firing is tried again. */
export interface Performer<Kind extends Task["kind"], R> {
  readonly kind: Kind
  readonly targets: ReadonlyArray<string>
  /** Whether what it started under this id still works, or waits for someone. */
  readonly isUnderWay: (id: string) => Effect.Effect<boolean, unknown, R | CurrentPrincipal>
  /** Starts a task under an id, unless that is there. It gives the code of a refusal that trying again would not cure. */
  readonly start: (
    task: Extract<Task, { kind: Kind }>,
    id: string,
    creator: Resolved
  ) => Effect.Effect<string | undefined, unknown, R | CurrentPrincipal>
}

/** How long a firing that failed or lost its process waits for the next try. Its id makes two tries at once harmless. */
const retryMillis = 10_000

/** Fires the routines that have been due for `patienceMillis`, until it is interrupted. */
export const fireForever = <Kind extends Task["kind"], R>(
  { kind, targets, isUnderWay, start }: Performer<Kind, R>,
  patienceMillis: number = 0
): Effect.Effect<never, never, AgentStore | PrincipalResolver | Exclude<R, CurrentPrincipal>> => {
  const begin = Effect.fnUntraced(function* ({ id, task, nextAt, last }: DueRoutine, creator: Resolved) {
    if (last?.startedId !== undefined && (yield* isUnderWay(last.startedId))) return { outcome: "skipped" } as const
    const startedId = firingId((yield* digestOf(id, nextAt)).slice(0, 32))
    // The store hands out only tasks of this kind.
    const code = yield* start(task as Extract<Task, { kind: Kind }>, startedId, creator)
    return code === undefined ? ({ outcome: "started", startedId } as const) : ({ outcome: "failed", code } as const)
  })

  const fire = Effect.fnUntraced(function* (routine: DueRoutine) {
    const { id, owner, nextAt: at, last } = routine
    const record = (result: Omit<Firing, "at">, nextAt: number | undefined, notices: ReadonlyArray<Notice> = []) => {
      const firing = { at, ...(last?.startedId !== undefined && { startedId: last.startedId }), ...result }
      return AgentStore.use(({ routines }) => routines.fired(id, firing, nextAt, notices))
    }
    const creator = yield* Effect.timeout((yield* PrincipalResolver).resolve(owner), "30 seconds")
    if (!creator) {
      const data = { ...whose(owner), routineId: id, code: "owner_gone" }
      return yield* record({ outcome: "failed", code: data.code }, undefined, [{ type: "routine.stopped", data }])
    }
    const result = yield* Effect.provideService(begin(routine, creator), Principal, creator.principal)
    // Counted from now, so that all the times it missed come to this one firing.
    yield* record(result, nextTime(routine, Math.max(at, yield* Clock.currentTimeMillis)))
  })

  return drain("Routines cannot fire", {
    take: (limit, now) =>
      AgentStore.use(({ routines }) =>
        routines.take({ kind, targets, dueBy: now - patienceMillis, limit, until: now + retryMillis })
      ),
    handle: (routine) =>
      Effect.catchCause(fire(routine), (cause) =>
        Effect.logWarning(`The routine ${routine.id} could not fire, and will be tried again`, cause)
      )
  })
}
