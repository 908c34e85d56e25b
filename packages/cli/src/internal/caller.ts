import * as Flag from "effect/cli/Flag"
import * as Config from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type CurrentPrincipal, NotPermitted, Principal } from "effect-spec-agents"
import { Authentication, type Surface } from "effect-spec-agents/http"
import type { App } from "effect-spec-agents/app"
import { type Failure, kernelFailure, usageFailure } from "./failure.ts"
import { authenticationOf, start } from "./session.ts"

const Stated = Schema.fromJsonString(
  Schema.StructWithRest(Schema.Struct({ id: Schema.NonEmptyString, tenantId: Schema.optionalKey(Schema.String) }), [
    Schema.Record(Schema.String, Schema.Unknown)
  ])
)

/** A flag whose value is a principal's id, or all of it as JSON. */
export const principalFlag = (name: string, description: string): Flag.Flag<Option.Option<Principal>> =>
  Flag.String(name).pipe(
    Flag.filterMap(
      (text) => Schema.decodeOption(Stated)(/^\s*['[{]/.test(text) ? text : JSON.stringify({ id: text })),
      () => 'an id, or JSON with one, as in {"id":"u1","role":"staff"}'
    ),
    Flag.withMetavar("ID|JSON"),
    Flag.withDescription(description),
    Flag.optional
  )

/** Who is calling, as the command line says it. */
export interface Identity {
  readonly as: Option.Option<Principal>
  readonly token: Option.Option<Redacted.Redacted<string>>
}

export const identityFlags: { readonly [Name in keyof Identity]: Flag.Flag<Identity[Name]> } = {
  as: principalFlag("as", "Act as this principal, unchecked"),
  token: Flag.Redacted("token").pipe(
    Flag.withDescription("Act as this bearer token's holder (or set SPEC_AGENTS_TOKEN)"),
    Flag.optional
  )
}

const environmentToken = Effect.orDie(Config.option(Config.Redacted("SPEC_AGENTS_TOKEN")))

const holderOf = Effect.fnUntraced(function* (
  { authenticate }: Authentication["Service"],
  token: string,
  surface: Surface
) {
  const request = yield* Effect.try({
    try: () => new Request("http://localhost/", { headers: { authorization: `Bearer ${token.trim()}` } }),
    catch: () => usageFailure("The token holds characters that no bearer token has; copy it again.")
  })
  const principal = yield* Effect.mapError(authenticate(HttpServerRequest.fromWeb(request), surface), kernelFailure)
  if (Principal.isSignedIn(principal)) return principal
  return yield* kernelFailure(new NotPermitted({ message: "The app does not know this token.", unauthenticated: true }))
})

/**
 * Starts the app's `services` for the caller. With no identity the caller is anonymous where that is `allowed`, and is
 * otherwise refused before anything starts.
 */
export const startAs: (
  app: App.Any,
  services: Layer.Layer<App.Services, unknown>,
  identity: Identity,
  anonymous: "allowed" | "refused",
  surface?: Surface
) => Effect.Effect<Context.Context<App.Services | CurrentPrincipal>, Failure, Scope> = Effect.fnUntraced(function* (
  app,
  services,
  { as, token: flagged },
  anonymous,
  surface = "cli"
) {
  if (Option.isSome(as) && Option.isSome(flagged)) return yield* usageFailure("Give --as or --token, not both.")
  const token = Option.isSome(as) || Option.isSome(flagged) ? flagged : yield* environmentToken
  if (Option.isNone(token)) {
    if (Option.isNone(as) && anonymous === "refused") return yield* kernelFailure(NotPermitted.signIn())
    return Context.add(yield* start(services), Principal, Option.getOrUndefined(as) ?? Principal.anonymous)
  }
  const context = yield* start(Layer.provideMerge(yield* authenticationOf(app, "A token"), services))
  return Context.add(
    context,
    Principal,
    yield* holderOf(Context.get(context, Authentication), Redacted.value(token.value), surface)
  )
})
