import type { Simplify } from "effect/Types"
import type { CursorKey } from "./CursorKey.ts"
import type { CursorPage, CursorSource } from "./CursorPage.ts"
import type * as D from "./Declaration.ts"
import { declare } from "./internal/declaration/builder.ts"
import type { ErrorClass } from "./internal/expected.ts"
import type { ListSource, OutputPage, PageSource } from "./OutputPage.ts"
import type { PermissionCheck } from "./Permission.ts"
import type * as Presenter from "./Presenter.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import type { Unrestricted } from "./Unrestricted.ts"

export interface ListOptions<Filters, Sort extends string, Mode = "page"> {
  /**
   * `page` unless set. `optional-count` also takes `count: false`, from a caller who needs no total. `cursor` never
   * counts, and is stable while rows are added. It needs a `CursorKey`.
   */
  readonly paging?: Mode
  /** Reads that are all optional. */
  readonly filters?: Filters
  /** The names that `ordering` may hold. */
  readonly sorts?: ReadonlyArray<Sort>
  /** The `ordering` of a call that gives none. */
  readonly defaultOrdering?: ReadonlyArray<NoInfer<Sort> | `-${NoInfer<Sort>}`>
  /** The largest page. 200 unless set. */
  readonly maxLimit?: number
}

export interface SelectorPermissionsStage<T extends D.Declared, Instance, R> {
  /** Who may call it. On a list, a row that fails the check is a defect: narrow the query instead. */
  permissions<R2 = never>(
    check: PermissionCheck<T["args"], Instance, D.Failure<T>, R2>
  ): D.Built<T, Instance, R | R2, CurrentPrincipal>
  permissions(anyone: Unrestricted): D.Built<T, Instance, R, never>
  // The compiler explains only the last overload, and infers an inline check's row only from the first.
  permissions<R2 = never>(
    check: PermissionCheck<T["args"], Instance, D.Failure<T>, R2>
  ): D.Built<T, Instance, R | R2, CurrentPrincipal>
}

export interface OneStage<T extends D.Declared, R> {
  /** Finds the row. */
  selector<A extends D.Maybe<T["row"]>, E extends D.Failure<T> = never, R2 = never>(
    lookup: D.Lookup<T["args"], A, E, R2>
  ): SelectorPermissionsStage<T, D.Found<A>, R | R2>
}

export interface ListStage<T extends D.Declared, R> {
  /** Gives the rows that this principal may see. `Paging` makes a source from an array or a query. */
  selector<Row extends T["row"], R2 = never, R3 = never>(
    source: D.Lookup<T["args"], PageSource<Row, D.Failure<T>, R2> | ListSource<Row, D.Failure<T>, R2>, D.Failure<T>, R3>
  ): SelectorPermissionsStage<T, Row, R | R2 | R3>
}

export interface CursorListStage<T extends D.Declared, R> {
  /** Gives the rows that this principal may see, from `Paging.cursorFromSql` or `Paging.cursorFromArray`. */
  selector<Row extends T["row"], R2 = never, R3 = never>(
    source: D.Lookup<T["args"], CursorSource<Row, D.Failure<T>, R2>, D.Failure<T>, R3>
  ): SelectorPermissionsStage<T, Row, R | R2 | R3 | CursorKey>
}

type Place<Mode> = Mode extends "cursor"
  ? { readonly cursor?: string }
  : { readonly page?: number } & (Mode extends "optional-count" ? { readonly count?: boolean } : unknown)
type Page<Mode, Item> = Mode extends "cursor" ? CursorPage<Item> : OutputPage<Item>

export interface PageInput<Sort extends string> {
  readonly limit?: number
  readonly ordering?: ReadonlyArray<Sort | `-${Sort}`>
}

type Stage<Kind, Mode, T extends D.Declared, R> = Kind extends "list"
  ? Mode extends "cursor"
    ? CursorListStage<T, R>
    : ListStage<T, R>
  : OneStage<T, R>

/**
 * Declares an operation that reads `one` row or a `list`.
 *
 * ```ts
 * class ListOrders extends SelectorSpec<ListOrders>()("list_orders", {
 *   kind: "list",
 *   description: "The caller's orders.",
 *   presenter: OrderOut
 * })
 *   .selector((_, { principal }) => Paging.fromArray(orders.filter((order) => order.ownerId === principal.id)))
 *   .permissions(IsOwner) {}
 * ```
 */
export const SelectorSpec: <Self>() => <
  const Name extends string,
  Kind extends "one" | "list",
  P extends Presenter.Any<D.TypeOf<Shapes>>,
  Reads extends D.Fields = {},
  Shapes extends D.Fields = {},
  Filters extends D.Fields = {},
  const Sort extends string = never,
  const Errors extends ReadonlyArray<ErrorClass> = [],
  const Seeds extends D.Seeds = [],
  Bound extends NoInfer<D.NameIn<Reads> | D.NameIn<Shapes> | D.NameIn<Filters>> = never,
  Withheld extends NoInfer<D.NameIn<Reads> | D.NameIn<Shapes> | D.NameIn<Filters>> = never,
  Mode extends "page" | "optional-count" | "cursor" = "page"
>(
  name: Name,
  options: D.SpecOptions<Reads, Shapes, Errors, Seeds, Bound, Withheld> &
    ListOptions<Filters, Sort, Mode> & {
      readonly kind: Kind
      readonly presenter: P
      /** Records every call in the audit log, as a service's is. A read whose record cannot be stored fails. */
      readonly audited?: boolean
    }
) => Stage<
  Kind,
  Mode,
  {
    readonly self: Self
    readonly name: Name
    readonly args: Simplify<
      D.TypeOf<Reads> & (Filters extends D.Standard ? D.TypeOf<Filters> : Partial<D.TypeOf<Filters>>)
    >
    readonly input: Simplify<
      D.Input<Reads, Bound | Withheld> &
        D.Input<Shapes, Bound | Withheld> &
        (Kind extends "list" ? Partial<D.Input<Filters, Bound | Withheld>> & PageInput<Sort> & Place<Mode> : unknown)
    >
    readonly row: Presenter.RowOf<P>
    readonly output: Kind extends "list" ? Page<Mode, D.TypeOf<Presenter.SchemaOf<P>>> : D.TypeOf<Presenter.SchemaOf<P>>
    readonly error: D.ErrorOf<Errors>
    readonly seeds: Seeds[number]["Identifier"]
  },
  D.SchemaServices<Reads> | D.SchemaServices<Shapes> | D.SchemaServices<Filters> | Presenter.ServicesOf<P>
> = declare("selector")
