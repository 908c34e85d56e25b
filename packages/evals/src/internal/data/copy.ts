import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import type { Driver } from "#store"
import type { EvalError } from "../../EvalError.ts"

/** A throwaway database. */
export interface Copy {
  /** How the app connects to it. */
  readonly driver: Driver
  /** On PostgreSQL, its URL for the app's role and for the one that made it. */
  readonly urls?: { readonly app: string; readonly admin: string }
  /** A client of the role that made it. */
  readonly admin: SqlClient
}

/** Lends a copy of the starting data until the Scope closes. */
export type Lend = Effect.Effect<Copy, EvalError, Scope>

/** Has `fill` put the starting data in an empty database. Nothing is left once the Scope has closed. */
export type Copier = (fill: (origin: Copy) => Effect.Effect<void, EvalError>) => Effect.Effect<Lend, EvalError, Scope>

/** Builds a Layer afresh, whatever has been built around it. */
export const build = <A, E, R>(layer: Layer.Layer<A, E, R>): Effect.Effect<Context.Context<A>, E, R | Scope> =>
  Effect.flatMap(Effect.scope, (scope) => Layer.buildWithMemoMap(layer, Layer.makeMemoMapUnsafe(), scope))

export const connect = <E>(layer: Layer.Layer<SqlClient, E>): Effect.Effect<SqlClient, E, Scope> =>
  Effect.map(build(layer), Context.get(SqlClient))
