import type * as Effect from "effect/Effect"
import type { Decoded } from "../Arguments.ts"
import type { Caller } from "../CallContext.ts"
import type { Fields, Seeds, SpecOptions } from "../Declaration.ts"
import type { IntentState } from "../Intent.ts"
import type { PermissionCheck, RowInput } from "../Permission.ts"
import type * as Presenter from "../Presenter.ts"
import type { ErrorClass } from "../Refusal.ts"
import type { DispatchOptions } from "../Spec.ts"
import type { Unrestricted } from "../Unrestricted.ts"
import type { Outcome, Work } from "./outcome.ts"
import type { Around } from "./security.ts"

export type Args = Readonly<Record<string, unknown>>
export type Stage<A> = Effect.Effect<A, unknown>
export type Subject = RowInput<unknown, Args>

export type Options = DispatchOptions<unknown>

/** One call on its way. */
export interface Call extends Options {
  readonly caller: Caller
  readonly decoded: Decoded<Args>
  /** Stands around each stage that may query. It opens a transaction where `RowSecurity` needs one and none is open. */
  readonly secure: Around
  /** How many of its items the service has finished. */
  served: number
}

/** A declaration as the builder has gathered it. Its types were checked stage by stage, and are erased here. */
export interface Draft extends SpecOptions<Fields, Fields, ReadonlyArray<ErrorClass>, Seeds, string, string> {
  readonly name: string
  readonly kind: "service" | "one" | "list"
  readonly presenter?: Presenter.Any
  readonly destructive?: boolean
  readonly idempotent?: boolean
  readonly atomic?: boolean
  readonly bulk?: boolean
  readonly paging?: "page" | "cursor"
  readonly filters?: Fields
  readonly sorts?: ReadonlyArray<string>
  readonly defaultOrdering?: ReadonlyArray<string>
  readonly maxLimit?: number

  readonly lookup?: (args: Args, caller: Caller) => Outcome<unknown, unknown>
  readonly permissions: PermissionCheck<Args, unknown, unknown> | Unrestricted
  readonly validators: ReadonlyArray<(subject: Subject) => Work<unknown, unknown> | undefined>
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
  readonly preview?: { readonly presenter?: Presenter.Any; readonly ignore?: ReadonlyArray<string> }
  /** Of a spec that calls outside, this is the intent's write. */
  readonly service?: (subject: Subject) => Work<unknown, unknown>
  readonly outside?: {
    readonly find: (key: string, caller: Caller) => Outcome<unknown, unknown>
    readonly state: (intent: unknown) => IntentState
    readonly call: (intent: unknown, caller: Caller) => Work<unknown, unknown>
    readonly settle: (intent: unknown, answer: unknown, caller: Caller) => Work<unknown, unknown>
    readonly refused: (intent: unknown, error: unknown, caller: Caller) => Work<unknown, unknown>
  }
  readonly refetch?: (result: unknown, caller: Caller) => Outcome<unknown, unknown>
}
