import type * as Effect from "effect/Effect"
import type { Caller } from "./CallContext.ts"
import type * as D from "./Declaration.ts"
import type { KernelError } from "./Errors.ts"
import type { IntentState } from "./Intent.ts"
import { declare } from "./internal/declaration/builder.ts"
import type { SubjectId } from "./AuditSubject.ts"
import type { Outcome, Work } from "./internal/dispatch/outcome.ts"
import type { ErrorClass } from "./internal/expected.ts"
import type { PermissionCheck, RowInput } from "./Permission.ts"
import type * as Presenter from "./Presenter.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import type { Transactor } from "./Transactor.ts"
import type { Unrestricted } from "./Unrestricted.ts"

export interface ServiceOptions<P, Atomic, Bulk, InTransaction> {
  /** What leaves. Without one, the output is `{}`. */
  readonly presenter?: P
  /** Whether agents must ask before they call it. `true` unless set. */
  readonly destructive?: boolean
  /** Whether it may safely run again when it is not known whether it ran. */
  readonly idempotent?: boolean
  /** `false` runs it outside any transaction, and needs no `Transactor`. */
  readonly atomic?: Atomic
  /** Says that a service which gives a Promise writes only in the call's transaction. Otherwise it is taken not to. */
  readonly inTransaction?: InTransaction
  /** Takes `items`, each with the `reads`. Every stage runs for each item, and all commit or none. */
  readonly bulk?: Bulk
}

export interface PermissionsStage<T extends D.Declared, Instance, R> {
  /** Who may call it. */
  permissions<R2 = never>(
    check: PermissionCheck<T["args"], Instance, D.Failure<T>, R2>
  ): ServiceStage<T, Instance, R | R2, CurrentPrincipal>
  permissions(anyone: Unrestricted): ServiceStage<T, Instance, R, never>
  // The compiler explains only the last overload, and infers an inline check's row only from the first.
  permissions<R2 = never>(
    check: PermissionCheck<T["args"], Instance, D.Failure<T>, R2>
  ): ServiceStage<T, Instance, R | R2, CurrentPrincipal>
}

export interface InstanceStage<T extends D.Declared, R> extends PermissionsStage<T, undefined, R> {
  /** Finds the row to act on, inside the transaction. Lock it here. */
  instance<A, E extends D.Failure<T> = never, R2 = never>(
    lookup: D.Lookup<T["args"], A, E, R2>
  ): PermissionsStage<T, D.Found<A>, R | R2>
}

export interface PreviewOptions<P, Row> {
  /** Presents the row. The spec's own unless set. */
  readonly presenter?: P & ([Row] extends [Presenter.RowOf<P>] ? unknown : "the presenter does not take this row")
  /** Fields that differ on every run, such as timestamps and generated ids. They are left out at any depth. */
  readonly ignore?: ReadonlyArray<string>
}

/** Whether a preview has a presenter for its row: one of its own, or the spec's. */
type Presentable<T extends D.Declared, Instance, P> = [P] extends [never]
  ? [Instance] extends [T["row"] | undefined]
    ? unknown
    : "a preview shows the row that .instance finds, which the spec's presenter does not fit; write .preview({ presenter }) with one that does"
  : unknown

/** What a service gives. One that is rehearsed must write in the transaction, which a Promise of its own cannot reach. */
type ServiceWork<T extends D.Declared, Previews, A, R> = [Previews, T] extends [true, { readonly inTransaction: false }]
  ? Effect.Effect<A, D.Failure<T>, R> | "a preview needs an Effect, such as Async.use, or inTransaction: true"
  : Work<A, D.Failure<T>, R>

export interface ServiceStage<T extends D.Declared, Instance, R, Who, Previews = false> {
  /** Refuses arguments that do not suit the row, by failing. It runs before anyone is asked to approve. */
  validate<R2 = never>(
    validate: (input: RowInput<Instance, T["args"]>) => Work<unknown, D.Failure<T>, R2> | undefined
  ): ServiceStage<T, Instance, R | R2, Who, Previews>

  /** A state that the row must be in. `openActions` asks it too, so it sees no arguments. */
  precondition<R2 = never>(precondition: {
    readonly code: string
    readonly reason: string
    /** 409 unless set. */
    readonly status?: number
    readonly holds: (input: Caller & { readonly instance: Instance }) => Outcome<boolean, D.Failure<T>, R2>
  }): ServiceStage<T, Instance, R | R2, Who, Previews>

  /** On every surface, stops a caller who does not pass `by` until someone who does has approved the call. */
  approval<R2 = never, R3 = never>(approval: {
    /** It is also asked of approvers, who bring no seeds. */
    readonly by: PermissionCheck<unknown, unknown, D.Failure<T>, R2> &
      ([Extract<R2, T["seeds"]>] extends [never] ? unknown : "approval.by cannot use a seed")
    /** Limits it to some calls. */
    readonly when?: (input: RowInput<Instance, T["args"]>) => Outcome<boolean, D.Failure<T>, R3>
    /** Someone else must approve, even if the caller passes `by`. */
    readonly distinct?: boolean
  }): ServiceStage<T, Instance, R | R2 | R3, Who, Previews>

  /**
   * Names a row that the call is about, for its audit records. `created` gives the id of a new row, from what is
   * presented. A spec may name several.
   */
  subject(
    type: string,
    id: ((input: RowInput<Instance, T["args"]>) => SubjectId) | { readonly created: (row: T["row"]) => SubjectId }
  ): ServiceStage<T, Instance, R, Who, Previews>

  /** Shows approvers the row that `instance` finds, before and after the write, or the new row where there is no lookup. */
  preview<P extends Presenter.Any<unknown> = never>(
    this: Presentable<T, Instance, NoInfer<P>>,
    options?: PreviewOptions<P, [Instance] extends [undefined] ? T["row"] : Instance>
  ): ServiceStage<T, Instance, R | Presenter.ServicesOf<P>, Who, true>

  /** In place of `service`, for an effect that cannot roll back. The intent, as `find` gives it, is presented. */
  outside<Found extends D.Maybe<T["row"]>, Answer, R2 = never, R3 = never, R4 = never, R5 = never, R6 = never>(steps: {
    /** Records what is to be done, under `call.idempotencyKey`. It commits before the call is made. */
    readonly intent: (input: RowInput<Instance, T["args"]>) => ServiceWork<T, Previews, unknown, R2>
    /** Finds the intent of a key. Lock it here. */
    readonly find: D.Lookup<string, Found, D.Failure<T>, R3>
    readonly state: (intent: D.Found<Found>) => IntentState
    /** Runs in no transaction. Send `call.idempotencyKey`. A declared error means that it certainly took no effect. */
    readonly call: (intent: D.Found<Found>, caller: Caller) => Work<Answer, D.Failure<T>, R4>
    /** Records the answer, so that the intent is `settled`. */
    readonly settle: (intent: D.Found<Found>, answer: Answer, caller: Caller) => Work<unknown, D.Failure<T>, R5>
    /** Undoes what the intent reserved, so that it is `refused`. The call then fails with the error. */
    readonly refused: (
      intent: D.Found<Found>,
      error: KernelError | T["error"],
      caller: Caller
    ) => Work<unknown, D.Failure<T>, R6>
  }): D.Built<T, Instance, R | R2 | R3 | R4 | R5 | R6, Who>

  /** The write. What it gives is presented. */
  service<R2 = never>(
    service: (input: RowInput<Instance, T["args"]>) => ServiceWork<T, Previews, T["row"], R2>
  ): D.Built<T, Instance, R | R2, Who>
  /** The write, and an output selector that fetches the row to present from what it gives. */
  service<A, R2 = never, R3 = never>(
    service: (input: RowInput<Instance, T["args"]>) => ServiceWork<T, Previews, A, R2>,
    refetch: (result: A, input: RowInput<Instance, T["args"]>) => Outcome<D.Maybe<T["row"]>, D.Failure<T>, R3>
  ): D.Built<T, Instance, R | R2 | R3, Who>
}

type Each<Bulk, A> = Bulk extends true ? { readonly items: ReadonlyArray<A> } : A

/**
 * Declares an operation that writes.
 *
 * ```ts
 * class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
 *   description: "Cancel an order.",
 *   reads: { id: Schema.String },
 *   presenter: OrderOut
 * })
 *   .instance(({ id }) => Orders.use((orders) => orders.lock(id)))
 *   .permissions(IsOwner)
 *   .service(({ instance }) => Orders.use((orders) => orders.cancel(instance.id))) {}
 * ```
 */
export const ServiceSpec: <Self>() => <
  const Name extends string,
  Reads extends D.Fields = {},
  Shapes extends D.Fields = {},
  P extends Presenter.Any<D.TypeOf<Shapes>> = never,
  const Errors extends ReadonlyArray<ErrorClass> = [],
  const Seeds extends D.Seeds = [],
  Bound extends NoInfer<D.NameIn<Reads> | D.NameIn<Shapes>> = never,
  Withheld extends NoInfer<D.NameIn<Reads> | D.NameIn<Shapes>> = never,
  Atomic extends boolean = true,
  Bulk extends boolean = false,
  InTransaction extends boolean = false
>(
  name: Name,
  options: D.SpecOptions<Reads, Shapes, Errors, Seeds, Bound, Withheld> & ServiceOptions<P, Atomic, Bulk, InTransaction>
) => InstanceStage<
  {
    readonly self: Self
    readonly name: Name
    readonly args: D.TypeOf<Reads>
    readonly input: Each<Bulk, D.Input<Reads, Bound | Withheld>> & D.Input<Shapes, Bound | Withheld>
    readonly row: [P] extends [never] ? unknown : Presenter.RowOf<P>
    readonly output: Each<Bulk, [P] extends [never] ? {} : D.TypeOf<Presenter.SchemaOf<P>>>
    readonly error: D.ErrorOf<Errors>
    readonly seeds: Seeds[number]["Identifier"]
    readonly inTransaction: InTransaction
  },
  | D.SchemaServices<Reads>
  | D.SchemaServices<Shapes>
  | Presenter.ServicesOf<P>
  | (Atomic extends false ? never : Transactor)
> = declare("service")
