import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type NotFound, PreconditionFailed } from "effect-spec-agents"
import type { Notice } from "./Notice.ts"
import { Owner } from "./Records.ts"
import type { Scoped, StoreError } from "./Scoped.ts"
import { Time } from "./Time.ts"

/** What a routine starts: a run of the agent `target` with a prompt, or the workflow `target` with arguments. */
export const Task = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("agent"), target: Schema.String, prompt: Schema.String }),
  Schema.Struct({ kind: Schema.Literal("workflow"), target: Schema.String, args: Schema.JsonObject })
])
export type Task = typeof Task.Type

/** What came of one of a routine's times. */
export class Firing extends Schema.Opaque<Firing>()(
  Schema.Struct({
    at: Time,
    outcome: Schema.Literals(["started", "skipped", "failed"]),
    /** Why it failed. */
    code: Schema.optionalKey(Schema.String),
    /** The newest run or execution that the routine has started. */
    startedId: Schema.optionalKey(Schema.String)
  })
) {}

export class Routine extends Schema.Opaque<Routine>()(
  Schema.Struct({
    id: Schema.String,
    owner: Owner,
    /** No two of an owner's have the same. */
    name: Schema.String,
    cron: Schema.String,
    timeZone: Schema.String,
    task: Task,
    /** The time that it fires for next. One without is paused. */
    nextAt: Schema.optionalKey(Time),
    last: Schema.optionalKey(Firing),
    createdAt: Time
  })
) {}

export type DueRoutine = Routine & { readonly nextAt: number }

export const tooManyRoutines = (most: number): PreconditionFailed =>
  new PreconditionFailed({
    status: 409,
    code: "too_many_routines",
    message: `You may have ${most} routines, and have them all. Delete one first.`
  })

/** When a routine that is replaced fires next. It stays paused, and keeps a time that it may be late for. */
export const nextAfterReplacing = (
  before: Routine,
  { cron, timeZone, nextAt }: Pick<DueRoutine, "cron" | "timeZone" | "nextAt">
): number | undefined =>
  before.nextAt === undefined || (before.cron === cron && before.timeZone === timeZone) ? before.nextAt : nextAt

export interface RoutineRepository {
  /** Adds a routine, or replaces the times and task of the one with its name. No owner gets more than `most`, however many add at once. */
  readonly save: (
    routine: Pick<DueRoutine, "id" | "name" | "cron" | "timeZone" | "task" | "nextAt">,
    most: number
  ) => Scoped<Routine, PreconditionFailed>
  readonly get: (id: string) => Scoped<Routine, NotFound>
  /** By name. */
  readonly all: Scoped<ReadonlyArray<Routine>>
  /** Sets when it fires next. `undefined` pauses it. */
  readonly setNext: (id: string, nextAt: number | undefined) => Scoped<Routine, NotFound>
  readonly remove: (id: string) => Scoped<void, NotFound>
  /**
   * Takes anyone's routines for these targets that were due by a time, and keeps them from other takers until another.
   * Its cost does not grow with those that are not due.
   */
  readonly take: (query: {
    readonly kind: Task["kind"]
    readonly targets: ReadonlyArray<string>
    readonly dueBy: number
    readonly limit: number
    readonly until: number
  }) => Effect.Effect<ReadonlyArray<DueRoutine>, StoreError>
  /**
   * Records a firing with its notices, unless one as late is recorded. It sets `nextAt`, unless the routine has been
   * paused or given another time since it was taken. One that this pauses is abandoned, and can be pruned.
   */
  readonly fired: (
    id: string,
    firing: Firing,
    nextAt: number | undefined,
    notices: ReadonlyArray<Notice>
  ) => Effect.Effect<void, StoreError>
}
