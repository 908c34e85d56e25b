import * as Effect from "effect/Effect"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import {
  type AnySpec,
  ArgumentLimits,
  type CurrentPrincipal,
  type Mount,
  NotFound,
  Principal,
  Refusal,
  ServiceValidationError,
  specInputSchema,
  type SpecRegistry
} from "effect-spec-agents"
import { Authentication } from "../../Authentication.ts"
import { type BodyError, readBody } from "../body.ts"
import { originOf } from "../caller.ts"
import { pathFault, readQuery } from "./query.ts"
import { json, orRefusal, refusal } from "../responses.ts"
import { isRead, mayWrite, waitForWrites } from "../stopping.ts"

type Args = Readonly<Record<string, unknown>>
type Answer<R = never> = Effect.Effect<HttpServerResponse.HttpServerResponse, never, R>

export interface SpecHandler {
  /** Answers a request as its principal, who may be a stranger. */
  readonly asCaller: (
    request: HttpServerRequest,
    answer: Effect.Effect<HttpServerResponse.HttpServerResponse, unknown, CurrentPrincipal>
  ) => Answer
  /** Answers a call of the named spec, with the arguments that its path held. */
  readonly call: (request: HttpServerRequest, name: string, fromPath?: Args) => Answer
}

/** The arguments from two parts of a request. One that is in both must agree, as the id of a `PUT` usually does. */
const join = (args: Args, texts: Args): Effect.Effect<Args, ServiceValidationError> => {
  const agree = (a: unknown, b: unknown) => typeof a !== "object" && typeof b !== "object" && String(a) === String(b)
  const twice = Object.keys(texts).find((key) => Object.hasOwn(args, key) && !agree(args[key], texts[key]))
  return twice === undefined
    ? Effect.succeed({ ...texts, ...args })
    : Effect.fail(
        ServiceValidationError.at([twice], "Given twice, among the path, the query string and the body; keep one.")
      )
}

const postOnly = (name: string) =>
  HttpServerResponse.setHeader(
    refusal({ status: 405, error: { code: "method_not_allowed", message: `${name} writes; call it with POST.` } }),
    "allow",
    "POST"
  )

export const make: (
  registry: Pick<SpecRegistry<AnySpec>, "specs">,
  mount: Mount.Mount
) => Effect.Effect<SpecHandler, never, Authentication> = Effect.fnUntraced(function* (registry, mount) {
  const [{ authenticate }, limits] = [yield* Authentication, yield* ArgumentLimits]
  yield* waitForWrites
  const inputs = new Map(registry.specs.map((spec) => [spec.definition.name, specInputSchema(spec)]))
  const writes = new Set(registry.specs.flatMap(({ definition: { kind, name } }) => (kind === "service" ? [name] : [])))

  const argumentsOf = (request: HttpServerRequest, name: string, fromPath: Args | undefined) => {
    const fault = pathFault(request.url)
    if (fault) return Effect.fail(fault)
    const [, search] = /^[^?#]*\??([^#]*)/.exec(request.url)!
    const query = search ? readQuery(search, inputs.get(name) ?? {}, limits) : undefined
    const body = isRead(request) ? undefined : readBody(request, limits.maxBytes)
    const args: Effect.Effect<Args, BodyError> =
      body && query ? Effect.flatten(Effect.zipWith(body, query, join)) : (body ?? query ?? Effect.succeed({}))
    return fromPath ? Effect.flatMap(args, (args) => join(args, fromPath)) : args
  }

  const asCaller: SpecHandler["asCaller"] = (request, answer) =>
    orRefusal(
      Effect.flatMap(authenticate(request, "http"), (principal) => Effect.provideService(answer, Principal, principal))
    )

  // Whoever is not served the write must not learn of it, and gets a 404.
  const readOfWrite = (name: string) =>
    Effect.map(mount.list, (offers) =>
      offers.some((offer) => offer.name === name)
        ? postOnly(name)
        : refusal(Refusal.fromError(new NotFound({ message: `There is no "${name}".` })))
    )

  const answer = Effect.fnUntraced(function* (request: HttpServerRequest, name: string, fromPath: Args | undefined) {
    if (isRead(request) && writes.has(name)) return yield* readOfWrite(name)
    const args = yield* argumentsOf(request, name, fromPath)
    const origin = { idempotencyKey: request.headers["idempotency-key"], ...originOf(request) }
    const called = Effect.match(mount.call(name, args, origin), { onSuccess: json, onFailure: refusal })
    return yield* writes.has(name) ? Effect.provideService(mayWrite(called), HttpServerRequest, request) : called
  })

  const call: SpecHandler["call"] = (request, name, fromPath) => asCaller(request, answer(request, name, fromPath))

  return { asCaller, call }
})
