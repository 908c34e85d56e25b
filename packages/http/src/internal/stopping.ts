import * as Effect from "effect/Effect"
import { appendPreResponseHandler } from "effect/http/HttpEffect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Scope from "effect/Scope"
import { PreconditionFailed, Refusal } from "effect-spec-agents"
import { RunLimits } from "effect-spec-agents/agent"
import { Shutdown } from "#agent"
import { outcomeUnknown } from "#kernel"
import { refusal } from "./responses.ts"

// Effect answers a request that a stopping server cuts off with an empty 503, which asks the client to send it again.
// That is only safe while nothing has been done.

export const isRead = ({ method }: HttpServerRequest): boolean => method === "GET" || method === "HEAD"

/** For a request that comes too late. */
export const serverStopping = (): PreconditionFailed =>
  new PreconditionFailed({
    status: 503,
    code: "unavailable",
    message: "The server is stopping. Send the request again."
  })

/** Has a server that stops wait for the writes under way, as long as it waits for runs. */
export const waitForWrites: Effect.Effect<void> = Effect.gen(function* () {
  const [shutdown, { shutdownGrace }] = [yield* Shutdown, yield* RunLimits]
  if (shutdown) yield* Scope.addFinalizer(shutdown.scope, Effect.timeoutOption(shutdown.writesAnswered, shutdownGrace))
})

/** From now on, the client gets this answer if its request is cut off. The first one given stands. */
export const ifCutOff = (
  answer: HttpServerResponse.HttpServerResponse
): Effect.Effect<void, never, HttpServerRequest> =>
  appendPreResponseHandler((_, sent) =>
    Effect.succeed(
      sent.status === 503 && sent.body._tag === "Empty" ? HttpServerResponse.setHeaders(answer, sent.headers) : sent
    )
  )

/** The refusal of a request that was cut off after it may have written. */
export const cutOff = (advice?: string): Refusal.Refusal =>
  Refusal.fromError(outcomeUnknown("The server stopped before it could answer this request.", advice))

/** Marks work that may write, so that its client is told as much if it is cut off. */
export const mayWrite = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | HttpServerRequest> =>
  Effect.onInterrupt(work, () => ifCutOff(refusal(cutOff())))
