// Each `@ts-expect-error` is an assertion: the type checker fails if the line under it ever compiles.
import { Context, Effect, Layer, type Redacted, Schema } from "effect"
import type { HttpRouter } from "effect/http"
import { HttpApiBuilder, HttpApiEndpoint, HttpApiGroup } from "effect/http-api"
import {
  type KernelError,
  type OutputPage,
  Paging,
  Permission,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry
} from "effect-spec-agents"
import { Authentication, type AuthenticationSetupError, SpecsApi, SpecsClient } from "effect-spec-agents/http"
import { expectTypeOf } from "vitest"

class Tenant extends Context.Service<Tenant, string>()("Tenant") {}
class SoldOut extends Schema.TaggedError<SoldOut>()("SoldOut", { supplier: Schema.String }) {}
class Closed extends Schema.TaggedError<Closed>()("Closed", { message: Schema.String }) {}

const Order = Schema.Struct({ id: Schema.Int, at: Schema.Date })

class List extends SelectorSpec<List>()("list", {
  kind: "list",
  description: "Orders.",
  presenter: Order,
  sorts: ["id"]
})
  .selector(() => Paging.fromArray([{ id: 1, at: new Date() }]))
  .permissions(Permission.SignedIn) {}

class Place extends ServiceSpec<Place>()("place", {
  description: "Places an order.",
  reads: { id: Schema.Int },
  presenter: Order,
  errors: [SoldOut, Closed],
  seeds: [Tenant],
  atomic: false,
  route: { method: "PUT", path: "/orders/:id" }
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.as(Tenant, { ...args, at: new Date() })) {}

const specs = SpecRegistry.make(List, Place)
type Base = HttpRouter.HttpRouter | Authentication | List | Place

// The routes need authentication, the specs, and each seed that the mount does not build.
expectTypeOf(SpecsApi.layer(specs)).toEqualTypeOf<Layer.Layer<never, never, Base | Tenant>>()
const options = { title: "Shop", poolSeeds: Layer.succeed(Tenant, "acme"), maxPageSize: 5 }
expectTypeOf(SpecsApi.layer(specs, options)).toEqualTypeOf<Layer.Layer<never, never, Base>>()
expectTypeOf(
  SpecsApi.layer(specs, { callSeeds: ({ principal }) => Layer.succeed(Tenant, principal.id) })
).toEqualTypeOf<Layer.Layer<never, never, Base>>()
SpecsApi.openApi(specs, options)
// @ts-expect-error There is no such spec.
SpecsApi.layer(specs, { serverArguments: () => ({ plaice: {} }) })
// @ts-expect-error A path starts with a slash.
ServiceSpec<unknown>()("a", { description: "A.", route: { method: "POST", path: "orders" } })

// An app's own groups keep their types beside the specs'.
const api = SpecsApi.make(specs)
  .add(HttpApiGroup.make("own").add(HttpApiEndpoint.get("ping", "/ping", { success: Schema.String })))
  .prefix("/v1")
const own = HttpApiBuilder.group(api, "own", (handlers) => handlers.handle("ping", () => Effect.succeed("pong")))
const served = Layer.provide(HttpApiBuilder.layer(api), [own, SpecsApi.layerGroup(api, specs)])
type Needs = Layer.Services<typeof served>
expectTypeOf<Extract<Needs, Base | Tenant | HttpApiGroup.Service<"specs", string>>>().toEqualTypeOf<Base | Tenant>()

declare const secret: Redacted.Redacted
expectTypeOf(Authentication.layerJwt({ secret })).toEqualTypeOf<Layer.Layer<Authentication, AuthenticationSetupError>>()
// @ts-expect-error Without an audience, a token for another app would pass.
Authentication.layerJwks({ url: "http://127.0.0.1/keys", issuer: "us" })

export const calls = Effect.gen(function* () {
  const client = yield* SpecsClient.make(specs, { baseUrl: "http://127.0.0.1" })
  expectTypeOf(client.list()).toEqualTypeOf<
    Effect.Effect<OutputPage<typeof Order.Type>, KernelError | SpecsClient.RequestFailed>
  >()

  const placed = client.place({ id: 1 }, { idempotencyKey: "k" })
  Effect.catchTag(placed, "Closed", (error) => Effect.succeed(expectTypeOf(error).toEqualTypeOf<Closed>()))
  // @ts-expect-error A declared error's fields stay on the server.
  Effect.catchTag(placed, "SoldOut", (error) => Effect.succeed(error.supplier))
  Effect.catchTag(placed, "SoldOut", (error) => Effect.succeed(error.message))
  // @ts-expect-error That error is another spec's.
  Effect.catchTag(client.list(), "SoldOut", () => Effect.void)
  // @ts-expect-error The id is missing.
  client.place({})
  // @ts-expect-error It is not a sort name.
  client.list({ ordering: ["at"] })
})
