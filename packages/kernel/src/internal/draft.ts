import type * as Effect from "effect/Effect"
import type { Caller } from "../CallContext.ts"
import type { Fields, Seeds, SpecOptions } from "../Declaration.ts"
import type { PermissionCheck, RowInput } from "../Permission.ts"
import type * as Presenter from "../Presenter.ts"
import type { ErrorClass } from "../Refusal.ts"
import type { Unrestricted } from "../Unrestricted.ts"
import type { Outcome } from "./outcome.ts"

export type Args = Readonly<Record<string, unknown>>
export type Stage<A> = Effect.Effect<A, unknown>
export type Subject = RowInput<unknown, Args>

/** A declaration as the builder has gathered it. Its types were checked stage by stage, and are erased here. */
export interface Draft extends SpecOptions<Fields, Fields, ReadonlyArray<ErrorClass>, Seeds, string, string> {
  readonly name: string
  readonly kind: "service" | "one" | "list"
  readonly presenter?: Presenter.Any
  readonly destructive?: boolean
  readonly idempotent?: boolean
  readonly atomic?: boolean
  readonly bulk?: boolean
  readonly filters?: Fields
  readonly sorts?: ReadonlyArray<string>
  readonly defaultOrdering?: ReadonlyArray<string>
  readonly maxLimit?: number

  readonly lookup?: (args: Args, caller: Caller) => Outcome<unknown, unknown>
  readonly permissions: PermissionCheck<Args, unknown, unknown> | Unrestricted
  readonly validators: ReadonlyArray<(subject: Subject) => Stage<unknown> | undefined>
  readonly preconditions: ReadonlyArray<{
    readonly code: string
    readonly reason: string
    readonly status?: number
    readonly holds: (subject: Subject) => Outcome<boolean, unknown>
  }>
  readonly approval?: {
    readonly by: PermissionCheck<unknown, unknown, unknown>
    readonly when?: (subject: Subject) => Outcome<boolean, unknown>
    readonly distinct?: boolean
  }
  readonly service?: (subject: Subject) => Stage<unknown>
  readonly refetch?: (result: unknown, caller: Caller) => Outcome<unknown, unknown>
}
