import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Option from "effect/Option"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import { type Call, type CurrentPrincipal, NotPermitted, Principal } from "effect-spec-agents"
import { Authentication, type Surface } from "../Authentication.ts"

/** The services that a Layer of routes was built with, less those that belong to a request. */
export const mountServices = <R>(): Effect.Effect<Context.Context<R>, never, R> =>
  Effect.map(Effect.context<R>(), (services) => Context.omit(Scope, ParentSpan)(services) as Context.Context<R>)

export const originOf = ({ method, originalUrl, headers, remoteAddress }: HttpServerRequest): Partial<Call> => ({
  transport: "http",
  ipAddress: Option.getOrUndefined(remoteAddress),
  request: { method, url: originalUrl, headers }
})

export const origin: Effect.Effect<Partial<Call>, never, HttpServerRequest> = HttpServerRequest.useSync(originOf)

/** Runs as the request's principal. A stranger is refused before the body is read. */
export const signedIn = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  surface: Surface = "http"
): Effect.Effect<A, E | NotPermitted, Exclude<R, CurrentPrincipal> | Authentication | HttpServerRequest> =>
  Effect.gen(function* () {
    const principal = yield* (yield* Authentication).authenticate(yield* HttpServerRequest, surface)
    if (!Principal.isSignedIn(principal)) return yield* NotPermitted.signIn()
    return yield* Effect.provideService(effect, Principal, principal)
  })
