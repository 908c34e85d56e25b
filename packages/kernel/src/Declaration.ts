import type * as Context from "effect/Context"
import type * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import type { Simplify } from "effect/Types"
import type { Standard } from "./AnySchema.ts"
import type { CallContext, Caller } from "./CallContext.ts"
import type { KernelError } from "./Errors.ts"
import type { Outcome } from "./internal/dispatch/outcome.ts"
import type { ErrorClass } from "./internal/expected.ts"
import type { CurrentPrincipal } from "./Principal.ts"
import type { Route } from "./Route.ts"
import type { Spec } from "./Spec.ts"

export type * from "./AnySchema.ts"

/** Named arguments: an object of Effect Schemas, or another library's schema of an object. */
export type Fields = Schema.Struct.Fields | Standard<unknown, object>
export type Seeds = ReadonlyArray<Context.Key<unknown, unknown>>

/** What every kind of spec declares. */
export interface SpecOptions<Reads, Shapes, Errors, S, Bound extends PropertyKey, Withheld extends PropertyKey> {
  /** What it does, for people and models. */
  readonly description: string
  /** The arguments that reach the lookup, the checks and the service. */
  readonly reads?: Reads
  /** The arguments that reach only the presenter. */
  readonly shapes?: Shapes
  /** The errors that it may fail with, beside the kernel's. */
  readonly errors?: Errors
  /** The services that each call brings, and that its Layer therefore does not need. */
  readonly seeds?: S
  /** Arguments that no caller may give, on any surface. */
  readonly serverArguments?: {
    readonly bound?: { readonly [Name in Bound]: (caller: Caller) => unknown }
    readonly withheld?: ReadonlyArray<Withheld>
  }
  /** A REST route, served beside `/specs/:name`. */
  readonly route?: Route
  readonly tags?: ReadonlyArray<string>
  /** A short label. */
  readonly summary?: string
  /** The question put to an approver. */
  readonly confirm?: string
  /** Its group in a UI. */
  readonly category?: string
}

/** What the options settle, carried through the stages that follow them. */
export interface Declared {
  readonly self: unknown
  readonly name: string
  readonly args: unknown
  readonly input: unknown
  /** What the presenter takes. */
  readonly row: unknown
  readonly output: unknown
  readonly error: unknown
  readonly seeds: unknown
}

type Encoded<F> = F extends Standard
  ? StandardSchemaV1.InferInput<F>
  : F extends Schema.Struct.Fields
    ? Schema.Struct.Encoded<F>
    : never

export type NameIn<F> = keyof Encoded<F>
export type Input<F extends Fields, Fixed extends PropertyKey> = Simplify<Omit<Encoded<F>, Fixed>>
export type ErrorOf<Errors extends ReadonlyArray<ErrorClass>> = Errors[number]["Type"]

/** What a stage may fail with. An `SqlError` needs no declaring: it becomes a defect, after any retry. */
export type Failure<D extends Declared> = KernelError | SqlError | D["error"]

/** Finds a row. `undefined`, `null` and `None` mean `NotFound`. */
export type Lookup<From, A, E, R> = (from: From, caller: Caller) => Outcome<A, E, R>
export type Found<A> =
  A extends Option.Some<infer Row> ? Row : A extends Option.None<unknown> | null | undefined ? never : A
export type Maybe<Row> = Row | Option.Option<Row> | null | undefined

/** The finished spec. `Who` is the principal's service, or `never` where the spec is `Unrestricted`. */
export type Built<D extends Declared, Instance, R, Who> = Spec<
  D["name"],
  {
    readonly self: D["self"]
    readonly input: D["input"]
    readonly output: D["output"]
    readonly instance: Instance
    readonly error: D["error"]
    readonly services: Exclude<R, D["seeds"] | CurrentPrincipal | CallContext>
    readonly perCall: D["seeds"] | Who
  }
>
