import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import type { StoreError } from "effect-spec-agents/agent"
import { join } from "#agent"
import type * as Workflow from "../Workflow.ts"
import { makeBranch } from "./branch.ts"
import { type AnswerReader, type Frame, makeAllowance, parked, type Pass } from "./frame.ts"
import { asBranch, inTime, olderThan } from "./nesting.ts"
import { toState } from "./outcome.ts"
import {
  entryNotices,
  type Entry,
  type ExecutionRecord,
  type Failure,
  labelOfExecution,
  type State,
  type WorkflowRepository
} from "./records.ts"
import { makeReplay } from "./replay.ts"

/** A workflow whose needs were settled by the type of the Layer that serves it. */
export type Served = Workflow.Workflow<unknown, unknown, unknown>
/** What a pass needs besides: the app's services, and the owner as its principal. */
export type PassServices = Exclude<Workflow.Services, Frame>

/** How a pass ended. One is `dropped` when its execution has ended or changed hands. */
type Ending =
  | { readonly _tag: "ended"; readonly exit: Exit.Exit<unknown, unknown> }
  | { readonly _tag: "parked"; readonly wakeAt: number }
  | { readonly _tag: "blocked"; readonly failure: Failure; readonly wakeAt: number }
  | { readonly _tag: "dropped" }

const codeChanged = (workflow: string, problem: string): Failure => ({
  code: "code_changed",
  message:
    `The code of the workflow "${workflow}" no longer fits this execution: ${problem}. The execution does nothing more ` +
    "until code that fits is deployed. Roll the change back, or make it under a higher revision, or cancel the execution."
})

const runCode: (
  workflow: Served,
  record: ExecutionRecord,
  entries: ReadonlyArray<Entry>,
  write: (entry: Entry) => Effect.Effect<boolean, StoreError>,
  options?: Pick<Pass, "onQuestion"> & { readonly isChecked?: boolean }
) => Effect.Effect<Ending, StoreError, PassServices> = Effect.fnUntraced(function* (
  workflow,
  record,
  entries,
  write,
  { isChecked = false, ...listener } = {}
) {
  const { id, args, revision = 1, createdAt } = record
  const tooOld = olderThan(workflow, revision)
  if (tooOld) return { _tag: "blocked", failure: codeChanged(workflow.name, tooOld), wakeAt: Infinity }

  const over = yield* Deferred.make<Ending, StoreError>()
  const stop = (why: Effect.Effect<Ending, StoreError>) => Effect.andThen(Deferred.complete(over, why), Effect.never)
  const abort = (error: StoreError) => stop(Effect.fail(error))
  const blockedBy = (problem: string): Ending => ({
    _tag: "blocked",
    failure: codeChanged(workflow.name, problem),
    wakeAt: allowance.deadline
  })
  const block = (problem: string) => stop(Effect.succeed(blockedBy(problem)))
  const replay = makeReplay(entries, { createdAt, passBegan: yield* Clock.currentTimeMillis, isChecked }, block)
  let wakeAt = Infinity

  const pass: Pass = {
    ...listener,
    executionId: id,
    entries: new Map(entries.map((entry) => [entry.id, entry])),
    label: labelOfExecution(record, entries),
    replay,
    seen: new Map(),
    abort,
    block,
    wakeAt: (time) => void (wakeAt = Math.min(wakeAt, time)),
    put: (entry) =>
      Effect.matchEffect(write(entry), {
        onFailure: abort,
        onSuccess: (isHeld) => {
          if (!isHeld) return stop(Effect.succeed({ _tag: "dropped" }))
          pass.entries.set(entry.id, entry)
          pass.label = join(pass.label, entry.label)
          return Effect.void
        }
      })
  }
  const allowance = makeAllowance(pass, workflow, "", createdAt)
  const position = { place: "", isForked: false }
  const root = makeBranch(position)

  const code = workflow.arguments.decode(args).pipe(
    Effect.catch(() => block("it refuses the arguments that the execution began with")),
    Effect.flatMap(({ value }) => workflow.run(value, { revision, createdAt: new Date(createdAt) }))
  )
  // Code that ends short of what is stored has changed too. If it failed, the cause is what its author needs.
  const check = (exit: Exit.Exit<unknown, unknown>) =>
    Effect.onInterrupt(replay.catchUp(root), () =>
      Exit.isFailure(exit)
        ? Effect.logWarning("A workflow's code failed while it was replayed", exit.cause)
        : Effect.void
    )
  const whole = Effect.tap(
    asBranch(code, { pass, path: [], allowances: [allowance], branch: root, position }),
    (outcome) => (outcome === parked ? Effect.void : check(outcome))
  )
  const ending = yield* inTime(whole, pass, allowance).pipe(
    Effect.map((exit): Ending => (exit === parked ? { _tag: "parked", wakeAt } : { _tag: "ended", exit })),
    Effect.raceFirst(Effect.flatMap(replay.stall(root), block)),
    Effect.raceFirst(Deferred.await(over))
  )
  const aside = ending._tag === "parked" ? replay.stoodAside() : undefined
  if (!aside) return ending
  if (aside.problem) return blockedBy(aside.problem)
  return yield* runCode(workflow, record, [...pass.entries.values()], write, { ...listener, isChecked: true })
})

/** Where a pass left its execution, and when it must go on at the latest. */
export interface Rest {
  readonly state: State & Pick<ExecutionRecord, "blocked">
  readonly wakeAt: number
}

/** Leaves an execution open and untouched, until a process with other code looks at it. */
export const blocked = ({ id, turn }: ExecutionRecord, failure: Failure, wakeAt = Infinity): Effect.Effect<Rest> =>
  Effect.as(Effect.logWarning(`The execution ${id} is blocked. ${failure.message}`), {
    state: { status: "waiting", blocked: { ...failure, turn } },
    wakeAt
  })

/** Runs a workflow's code as far as it goes. It gives nothing if the execution ended or changed hands meanwhile. */
export const runPass: (
  repository: WorkflowRepository,
  workflow: Served,
  record: ExecutionRecord
) => Effect.Effect<Rest | undefined, StoreError, PassServices> = Effect.fnUntraced(
  function* (repository, workflow, record) {
    const entries = yield* repository.entries(record.id)
    const ending = yield* runCode(workflow, record, entries, (entry) =>
      repository.put(record.id, record.turn, entry, entryNotices(record, entry))
    )
    switch (ending._tag) {
      case "dropped":
        return undefined
      case "parked":
        return { state: { status: "waiting" }, wakeAt: ending.wakeAt }
      case "blocked":
        return yield* blocked(record, ending.failure, ending.wakeAt)
      case "ended": {
        const state = { ...(yield* toState(ending.exit, workflow)), endedAt: yield* Clock.currentTimeMillis }
        return { state, wakeAt: Infinity }
      }
    }
  }
)

/**
 * An answer's schema is code, with checks that JSON Schema cannot hold. So it is found by replaying up to its question.
 * Without it, the result says why the execution is blocked, if it is.
 */
export const findReader: (
  workflow: Served,
  record: ExecutionRecord,
  entries: ReadonlyArray<Entry>,
  questionId: string
) => Effect.Effect<Result.Result<AnswerReader, Failure | undefined>, StoreError, PassServices> = Effect.fnUntraced(
  function* (workflow, record, entries, questionId) {
    const found = yield* Deferred.make<AnswerReader>()
    const onQuestion: Pass["onQuestion"] = (id, reader) =>
      id === questionId && Deferred.doneUnsafe(found, Effect.succeed(reader))
    const ending = yield* Effect.raceFirst(
      runCode(workflow, record, entries, () => Effect.succeed(true), { onQuestion }),
      Effect.as(Deferred.await(found), undefined)
    )
    if (yield* Deferred.isDone(found)) return Result.succeed(yield* Deferred.await(found))
    return Result.fail(ending?._tag === "blocked" ? ending.failure : undefined)
  }
)
