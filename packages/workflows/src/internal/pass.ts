import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { StoreError } from "effect-spec-agents/agent"
import type * as Workflow from "../Workflow.ts"
import { asBranch, inTime } from "./branches.ts"
import { type AnswerReader, type Frame, makeAllowance, parked, type Pass } from "./frame.ts"
import { toState } from "./outcome.ts"
import type { Entry, ExecutionRecord, State, WorkflowRepository } from "./records.ts"

/** A workflow whose needs were settled by the type of the Layer that serves it. */
export type Served = Workflow.Workflow<unknown, unknown, unknown>
export type Host = Exclude<Workflow.Services, Frame>

const byId = (entries: ReadonlyArray<Entry>) => new Map(entries.map((entry) => [entry.id, entry]))

const runCode = (
  workflow: Served,
  { args, createdAt }: ExecutionRecord,
  pass: Pass
): Effect.Effect<Exit.Exit<unknown, unknown> | typeof parked, never, Host> => {
  const allowance = makeAllowance(pass, workflow, "", createdAt)
  const code = Effect.flatMap(workflow.arguments.decode(args), ({ value }) => workflow.run(value))
  return inTime(asBranch(code, { pass, path: [], allowances: [allowance] }), { pass }, allowance)
}

/** Where a pass left its execution, and when it must go on at the latest. */
export interface Rest {
  readonly state: State
  readonly wakeAt: number
}

/** Runs a workflow's code as far as it goes. It gives nothing if the execution ended or changed hands meanwhile. */
export const runPass: (
  repository: WorkflowRepository,
  workflow: Served,
  record: ExecutionRecord
) => Effect.Effect<Rest | undefined, StoreError, Host> = Effect.fnUntraced(function* (repository, workflow, record) {
  const entries = byId(yield* repository.entries(record.id))
  const over = yield* Deferred.make<undefined, StoreError>()
  const stop = (why: Effect.Effect<undefined, StoreError>) => Effect.andThen(Deferred.complete(over, why), Effect.never)
  const abort = (error: StoreError) => stop(Effect.fail(error))
  let wakeAt = Infinity

  const pass: Pass = {
    executionId: record.id,
    entries,
    seen: new Map(),
    abort,
    wakeAt: (time) => void (wakeAt = Math.min(wakeAt, time)),
    put: (entry) =>
      Effect.matchEffect(repository.put(record.id, record.turn, entry), {
        onFailure: abort,
        onSuccess: (isHeld) => (isHeld ? Effect.succeed(void entries.set(entry.id, entry)) : stop(Effect.undefined))
      })
  }
  const outcome = yield* Effect.raceFirst(runCode(workflow, record, pass), Deferred.await(over))
  if (outcome === undefined) return undefined
  if (outcome === parked) return { state: { status: "waiting" }, wakeAt }
  const state = { ...(yield* toState(outcome, workflow)), endedAt: yield* Clock.currentTimeMillis }
  return { state, wakeAt: Infinity }
})

/** An answer's schema is code, with checks that JSON Schema cannot hold. So it is found by replaying up to its question. */
export const findReader: (
  workflow: Served,
  record: ExecutionRecord,
  entries: ReadonlyArray<Entry>,
  questionId: string
) => Effect.Effect<AnswerReader | undefined, never, Host> = Effect.fnUntraced(
  function* (workflow, record, entries, questionId) {
    const found = yield* Deferred.make<AnswerReader>()
    const rehearsal: Pass = {
      executionId: record.id,
      entries: byId(entries),
      seen: new Map(),
      abort: Effect.die,
      wakeAt: () => {},
      put: () => Effect.void,
      onQuestion: (id, reader) => id === questionId && Deferred.doneUnsafe(found, Effect.succeed(reader))
    }
    yield* Effect.raceFirst(runCode(workflow, record, rehearsal), Deferred.await(found))
    return (yield* Deferred.isDone(found)) ? yield* Deferred.await(found) : undefined
  }
)
