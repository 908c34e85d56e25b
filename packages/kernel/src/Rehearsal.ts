import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { KernelError } from "./Errors.ts"
import { rolledBack } from "./internal/dispatch/rehearsing.ts"
import type { AnySpec, CallServices, DispatchOptions, GateRequest } from "./Spec.ts"
import { Transactor } from "./Transactor.ts"

/** One row, as it is presented. `before` is `null` for a creation, and `after` for a deletion. */
export interface Change {
  readonly before: Schema.JsonObject | null
  readonly after: Schema.JsonObject | null
}

/** What a call does, without the fields that its spec ignores. It is JSON: compare two with `Equal.equals`. */
export interface Preview {
  /** One for each item. Empty unless the spec has a `.preview()`. */
  readonly changes: ReadonlyArray<Change>
  /** The call's output. For a spec that calls outside, it is that of the intent. */
  readonly result: Schema.JsonObject
}

/** What a call does to one row, in a form that a host can keep for people who are not yet known. */
export interface KeptChange {
  /** As the caller sees it, in the `client` audience. */
  readonly own: Change
  /** Presented for nobody in particular, with every limited field. Show it only through the dispatcher's `unseal`. */
  readonly sealed: Change
  /** The fields of `sealed` that differ on every run. */
  readonly ignore: ReadonlyArray<string>
}

export interface Rehearsed {
  readonly preview: Preview
  /** What the real call would put to the gate, which a rehearsal passes without an approval. */
  readonly request: GateRequest
}

export type RehearseOptions = Pick<DispatchOptions, "audience" | "call" | "serverArguments" | "viewer">

/** Dispatches a write in a transaction that is rolled back. It calls nothing outside, and leaves no record. */
export const rehearse = <S extends AnySpec>(
  spec: S,
  raw: unknown,
  options?: RehearseOptions
): Effect.Effect<Rehearsed, KernelError | S["~types"]["error"], CallServices<S>> =>
  Effect.flatMap(spec, (dispatcher) => dispatcher.rehearse(raw, options))

/** Within it, each `rehearse` sees the writes of those before. All are rolled back when it ends. */
export const rehearseTogether = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Transactor> =>
  Effect.flatMap(Transactor, (transactions) => rolledBack("rehearseTogether", transactions, effect))
