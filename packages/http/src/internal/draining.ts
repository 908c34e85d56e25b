import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Scope from "effect/Scope"
import { Refusal } from "effect-spec-agents"
import type { Shutdown } from "#agent"
import { refusal } from "./responses.ts"
import { isRead, serverStopping } from "./stopping.ts"

type Response = HttpServerResponse.HttpServerResponse

/** A server's requests under way, and how it lets them end. */
export interface Draining {
  readonly shutdown: Shutdown
  /** Counts a request until its answer has been sent, or refuses it once `drain` has begun. */
  readonly admit: <E, R>(handler: Effect.Effect<Response, E, R>) => Effect.Effect<Response, E, R | HttpServerRequest>
  /** Lets the routes wind down, and then gives the requests that are left two seconds. */
  readonly drain: Effect.Effect<void>
}

export const makeDraining: Effect.Effect<Draining, never, Scope.Scope> = Effect.gen(function* () {
  const [reads, writes, scope] = [yield* FiberSet.make(), yield* FiberSet.make(), yield* Scope.make("parallel")]
  const writesAnswered = FiberSet.awaitEmpty(writes)
  let isStopping = false

  const admit: Draining["admit"] = Effect.fnUntraced(function* (handler) {
    yield* FiberSet.add(isRead(yield* HttpServerRequest) ? reads : writes, yield* Effect.fiber)
    const response = isStopping ? refusal(Refusal.fromError(serverStopping())) : yield* handler
    return isStopping ? HttpServerResponse.setHeader(response, "connection", "close") : response
  })

  const drain = Effect.gen(function* () {
    isStopping = true
    yield* Scope.close(scope, Exit.void)
    yield* Effect.timeoutOption(Effect.andThen(writesAnswered, FiberSet.awaitEmpty(reads)), "2 seconds")
  })

  return { shutdown: { scope, writesAnswered }, admit, drain }
})
