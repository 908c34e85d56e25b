import type * as Effect from "effect/Effect"
import type { Pipeable } from "effect/Pipeable"
import type * as Schema from "effect/Schema"
import type {
  Caller,
  CurrentPrincipal,
  Declaration as D,
  Permission,
  PermissionCheck,
  Transactor,
  Unrestricted
} from "effect-spec-agents"
import type { Outcome } from "#kernel"

/** What a spec says beyond the `Rpc` or `Tool` that it is made from. */
export interface Options<
  Name,
  Seeds,
  Bound extends PropertyKey,
  Withheld extends PropertyKey,
  ReadOnly,
  Atomic
> extends Omit<
  D.SpecOptions<never, never, never, Seeds, Bound, Withheld>,
  "description" | "reads" | "shapes" | "errors"
> {
  /** In place of its own name. */
  readonly name?: Name
  readonly description?: string
  /** `true` makes it a selector, which needs no `Transactor` and no approval. Otherwise it is a service. */
  readonly readOnly?: ReadOnly
  /** Whether agents must ask before they call it. */
  readonly destructive?: boolean
  /** Whether it may safely run again when it is not known whether it ran. */
  readonly idempotent?: boolean
  /** `false` runs it outside any transaction, and needs no `Transactor`. */
  readonly atomic?: Atomic
}

export type FieldsOf<Payload> = Payload extends { readonly fields: infer F extends Schema.Struct.Fields } ? F : {}

type NoPlainObject = Iterable<unknown> | Date | URL | Pipeable

/** A spec gives an object. Any other success is its `value`, and `Void` is `{}`. */
export type OutputOf<Success extends Schema.Constraint> = Success extends Schema.Void
  ? {}
  : [Success["Encoded"], Extract<Success["Encoded"], NoPlainObject>] extends [object, never]
    ? Success["Type"]
    : { readonly value: Success["Type"] }

export interface Adopted extends D.Declared {
  /** What the handler takes: an instance, where the payload is a class. */
  readonly payload: unknown
}

export interface PermissionsStage<T extends Adopted, R> {
  /** Who may call it. No row is looked up, so the check sees the principal and the arguments. */
  permissions<R2 = never>(
    check: PermissionCheck<T["args"], undefined, D.Failure<T>, R2>
  ): ApprovalStage<T, R | R2, CurrentPrincipal>
  permissions(anyone: Unrestricted): ApprovalStage<T, R, never>
}

export interface ApprovalStage<T extends Adopted, R, Who> extends HandlerStage<T, R, Who> {
  /** As on a `ServiceSpec`: on every surface, stops a caller who does not pass `by` until the call is approved. */
  approval<R2 = never, R3 = never>(approval: {
    readonly by: PermissionCheck<unknown, unknown, D.Failure<T>, R2> &
      ([Extract<R2, T["seeds"]>] extends [never] ? unknown : "approval.by cannot use a seed")
    readonly when?: (input: Permission.CheckInput<T["args"]>) => Outcome<boolean, D.Failure<T>, R3>
    readonly distinct?: boolean
  }): HandlerStage<T, R | R2 | R3, Who>
}

export interface HandlerStage<T extends Adopted, R, Who> {
  /** The handler that you already have. */
  handler<R2 = never>(
    handler: (payload: T["payload"], caller: Caller) => Effect.Effect<T["row"], D.Failure<T>, R2>
  ): D.Built<T, undefined, R | R2, Who>
}

/** The first stage, for these schemas and options. */
export type Start<
  Self,
  Name extends string,
  Payload extends Schema.Constraint,
  Success extends Schema.Constraint,
  Failure extends Schema.Constraint,
  Seeds extends D.Seeds,
  Fixed extends PropertyKey,
  ReadOnly,
  Atomic
> = PermissionsStage<
  {
    readonly self: Self
    readonly name: Name
    readonly payload: Payload["Type"]
    readonly args: Schema.Struct.Type<FieldsOf<Payload>>
    readonly input: D.Input<FieldsOf<Payload>, Fixed>
    readonly row: Success["Type"]
    readonly output: OutputOf<Success>
    readonly error: Failure["Type"]
    readonly seeds: Seeds[number]["Identifier"]
  },
  | (Payload | Success)["DecodingServices" | "EncodingServices"]
  | (ReadOnly extends true ? never : Atomic extends false ? never : Transactor)
>
