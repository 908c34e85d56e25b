import * as Record from "effect/Record"
import type { Caller } from "../../CallContext.ts"
import type { Fields, Seeds, SpecOptions } from "../../Declaration.ts"
import type { IntentState } from "../../Intent.ts"
import type { PermissionCheck, RowInput } from "../../Permission.ts"
import type * as Presenter from "../../Presenter.ts"
import type { ServerArguments } from "../../ServerArguments.ts"
import type { Unrestricted } from "../../Unrestricted.ts"
import type { SubjectId } from "../../AuditSubject.ts"
import type { AppFailure } from "../dispatch/failures.ts"
import type { Outcome, Work } from "../dispatch/outcome.ts"
import type { ErrorClass } from "../expected.ts"

export type Args = Readonly<Record<string, unknown>>
export type Subject = RowInput<unknown, Args>

/** A declaration as the builder has gathered it. Its types were checked stage by stage, and are erased here. */
export interface Draft extends SpecOptions<Fields, Fields, ReadonlyArray<ErrorClass>, Seeds, string, string> {
  readonly name: string
  readonly kind: "service" | "one" | "list"
  readonly presenter?: Presenter.Any
  readonly destructive?: boolean
  readonly idempotent?: boolean
  readonly audited?: boolean
  readonly atomic?: boolean
  readonly inTransaction?: boolean
  readonly bulk?: boolean
  readonly paging?: "page" | "optional-count" | "cursor"
  readonly filters?: Fields
  readonly sorts?: ReadonlyArray<string>
  readonly defaultOrdering?: ReadonlyArray<string>
  readonly maxLimit?: number

  readonly lookup?: (args: Args, caller: Caller) => Outcome<unknown, AppFailure>
  readonly permissions: PermissionCheck<Args, unknown, AppFailure> | Unrestricted
  readonly validators: ReadonlyArray<(subject: Subject) => Work<unknown, AppFailure> | undefined>
  readonly preconditions: ReadonlyArray<{
    readonly code: string
    readonly reason: string
    readonly status?: number
    readonly holds: (subject: Subject) => Outcome<boolean, AppFailure>
  }>
  readonly approval?: {
    readonly by: PermissionCheck<unknown, unknown, AppFailure>
    readonly when?: (subject: Subject) => Outcome<boolean, AppFailure>
    readonly distinct?: boolean
  }
  readonly subjects: ReadonlyArray<{
    readonly type: string
    readonly id: ((input: Subject) => SubjectId) | { readonly created: (row: unknown) => SubjectId }
  }>
  readonly preview?: { readonly presenter?: Presenter.Any; readonly ignore?: ReadonlyArray<string> }
  /** Of a spec that calls outside, this is the intent's write. */
  readonly service?: (subject: Subject) => Work<unknown, AppFailure>
  readonly outside?: {
    readonly find: (key: string, caller: Caller) => Outcome<unknown, AppFailure>
    readonly state: (intent: unknown) => IntentState
    readonly call: (intent: unknown, caller: Caller) => Work<unknown, AppFailure>
    readonly settle: (intent: unknown, answer: unknown, caller: Caller) => Work<unknown, AppFailure>
    readonly refused: (intent: unknown, error: unknown, caller: Caller) => Work<unknown, AppFailure>
  }
  readonly refetch?: (result: unknown, subject: Subject) => Outcome<unknown, AppFailure>
}

export const isAsync = (stage: Draft["service" | "lookup"]): boolean =>
  Object.prototype.toString.call(stage) === "[object AsyncFunction]"

/** A mount's server arguments, with the spec's own on top. Without `values`, only their names count. */
export const serverArgumentsOf = (
  draft: Draft,
  mount?: ServerArguments,
  values: Args = {}
): ServerArguments | undefined => {
  if (!draft.serverArguments) return mount
  const { bound = {}, withheld = [] } = draft.serverArguments
  return {
    bound: { ...mount?.bound, ...Record.map(bound, (_, name) => values[name]) },
    withheld: [...(mount?.withheld ?? []), ...withheld]
  }
}
