import type { YieldableError } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import type { Redacted } from "effect/Redacted"
import * as Schema from "effect/Schema"
import {
  type AnySpec,
  ApprovalRequired,
  Conflict,
  type KernelError,
  NotFound,
  NotPermitted,
  PreconditionFailed,
  Refusal,
  ServiceValidationError,
  type SpecDefinition,
  type SpecRegistry
} from "effect-spec-agents"
import { internalRefusal, type Outcome, settingOf } from "#kernel"
import { withoutFields } from "#kernel"
import { refusalOf } from "./internal/specs/declaredErrors.ts"

/** The server was not reached, failed, or did not answer as the spec says. A write may or may not have happened. */
export class RequestFailed extends Schema.TaggedError<RequestFailed>()("RequestFailed", {
  message: Schema.String,
  status: Schema.optionalKey(Schema.Int),
  cause: Schema.optionalKey(Schema.Defect())
}) {}

export interface Options {
  /** Where the routes stand, with any prefix. */
  readonly baseUrl: string | URL
  /** A bearer token, or an Effect that gives one for each call. */
  readonly token?: string | Redacted | Effect.Effect<string | Redacted> | (() => Outcome<string | Redacted>) | undefined
}

export interface CallOptions {
  /** Makes a write safe to retry. */
  readonly idempotencyKey?: string | undefined
}

/** A declared error as it arrives: its class, tag and message. Its other fields stay on the server. */
export type Received<E> = E extends { readonly _tag: infer Tag }
  ? [Exclude<keyof E, keyof YieldableError | "_tag">] extends [never]
    ? E
    : YieldableError & { readonly _tag: Tag }
  : never

type Method<T extends AnySpec["~types"]> = (
  ...args: {} extends T["input"]
    ? [args?: T["input"], options?: CallOptions]
    : [args: T["input"], options?: CallOptions]
) => Effect.Effect<T["output"], KernelError | Received<T["error"]> | RequestFailed>

/** A function for each spec, under its name. */
export type SpecsClient<S extends AnySpec> = {
  readonly [Spec in S as Spec["definition"]["name"]]: Method<Spec["~types"]>
}

const isRefusal = Schema.is(Refusal.Body)

const errorOf = ({ name, errors, preconditions }: SpecDefinition, status: number, { error }: Refusal.Body): Error => {
  const { code, message, issues = [], approvalId } = error
  const declared = errors.find((type) => refusalOf(type).status === status && refusalOf(type).error.code === code)
  if (declared) return withoutFields(declared, message)
  if (preconditions.some((it) => it.code === code && it.status === status))
    return new PreconditionFailed({ code, message, status })
  switch (code) {
    case "invalid_arguments":
      return new ServiceValidationError({ issues })
    case "unauthenticated":
      return new NotPermitted({ message, unauthenticated: true })
    case "not_permitted":
      return new NotPermitted({ message })
    case "approval_required":
      return new ApprovalRequired({ message, ...(approvalId !== undefined && { approvalId }) })
    case "not_found":
      return new NotFound({ message })
    case "conflict":
      return new Conflict({ message })
    case internalRefusal.error.code:
      return new RequestFailed({ message: `${name}: the server failed; its log has the cause.`, status })
    default:
      return new PreconditionFailed({ code, message, status })
  }
}

const read = Effect.fnUntraced(function* (definition: SpecDefinition, response: HttpClientResponse) {
  const { status } = response
  const unexpected = (cause: unknown) =>
    new RequestFailed({
      message: `${definition.name}: the answer (${status}) is not this spec's; check baseUrl and the server's version.`,
      status,
      cause
    })
  const body = yield* Effect.mapError(response.json, unexpected)
  if (status !== 200) return yield* Effect.fail(isRefusal(body) ? errorOf(definition, status, body) : unexpected(body))
  return yield* Effect.mapError(definition.output.parse(body), unexpected)
})

/**
 * A client of `SpecsApi`. Its arguments, outputs and failures are those of each spec's `dispatch`.
 *
 * ```ts
 * const client = yield* SpecsClient.make(specs, { baseUrl: "https://shop.example.com", token })
 * const order = yield* client.cancel_order({ id: "o1" })
 * ```
 */
export const make = <S extends AnySpec>(
  registry: SpecRegistry<S>,
  { baseUrl, token }: Options
): Effect.Effect<SpecsClient<S>, never, HttpClient.HttpClient> =>
  HttpClient.HttpClient.useSync((client) => {
    const base = String(baseUrl).replace(/\/$/, "")
    const credentials = settingOf<string | Redacted | undefined, never, []>(token)

    const method = (definition: SpecDefinition) =>
      Effect.fnUntraced(function* (args: unknown, options?: CallOptions) {
        const request = HttpClientRequest.post(`${base}/specs/${definition.name}`, {
          headers: { "idempotency-key": options?.idempotencyKey }
        }).pipe(HttpClientRequest.bodyJsonUnsafe(yield* definition.inputToJson(args)))
        const bearer = yield* credentials
        const response = yield* Effect.mapError(
          client.execute(bearer === undefined ? request : HttpClientRequest.bearerToken(request, bearer)),
          (cause) => new RequestFailed({ message: `${definition.name}: ${cause.message}`, cause })
        )
        return yield* read(definition, response)
      })

    return Object.fromEntries(registry.specs.map(({ definition }) => [definition.name, method(definition)])) as never
  })
