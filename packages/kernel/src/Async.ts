import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { CallContext } from "./CallContext.ts"
import type { KernelError } from "./Errors.ts"
import type { CurrentPrincipal } from "./Principal.ts"

type Keys = Readonly<Record<string, Context.Key<unknown, unknown>>>

/** What an `async` stage has of its dispatch. */
export interface Bridge<R> {
  /** Runs an Effect, such as a query, in the dispatch's transaction. It rejects once the stage has ended. */
  readonly run: <A>(effect: Effect.Effect<A, unknown, R | CurrentPrincipal | CallContext>) => Promise<A>
  /** Aborted when the dispatch is interrupted. */
  readonly signal: AbortSignal
}

/**
 * Gives an `async` function services and the dispatch's transaction.
 *
 * ```ts
 * .service(({ args }) => Async.use({ sql: SqlClient }, async ({ sql }, { run }) => {
 *   await run(sql`delete from notes where id = ${args.id}`)
 * }))
 * ```
 */
export const use = <const K extends Keys, A>(
  keys: K,
  body: (
    services: { readonly [Name in keyof K]: K[Name]["Service"] },
    bridge: Bridge<K[keyof K]["Identifier"]>
  ) => PromiseLike<A>
): Effect.Effect<A, KernelError, K[keyof K]["Identifier"]> =>
  Effect.gen(function* () {
    const [services, context] = [yield* Effect.all(keys as Keys), yield* Effect.context<unknown>()]
    // The set closes before the transaction ends. That stops what is under way, and it starts nothing afterwards.
    const run = yield* FiberSet.makeRuntimePromise()
    return yield* Effect.tryPromise({
      try: (signal) => body(services as never, { run: (effect) => run(Effect.setContext(effect, context)), signal }),
      catch: (error) => error as KernelError
    })
  }).pipe(Effect.scoped) as Effect.Effect<A, KernelError>
