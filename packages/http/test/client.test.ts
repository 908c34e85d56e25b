import { expect, it } from "@effect/vitest"
import { Effect, Layer, Option } from "effect"
import { FetchHttpClient, HttpRouter, HttpServerResponse } from "effect/http"
import { Permission, Principal, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { SpecsApi, SpecsClient } from "effect-spec-agents/http"
import { z } from "zod"
import { bearer, serve, tokenOf } from "./app.ts"
import { OverQuota, services, shop, SoldOut, specs } from "./shop.ts"

const clientOf = ({ url }, sub?: string) =>
  SpecsClient.make(specs, { baseUrl: new URL(url), token: sub && Effect.promise(() => tokenOf(sub)) }).pipe(
    Effect.provide(FetchHttpClient.layer)
  )

it.live("the client gives what dispatch gives, and fails as it fails", () =>
  Effect.gen(function* () {
    const server = yield* shop()
    const calls = [
      ["ann", "get_order", { id: 2 }],
      ["ann", "list_orders", undefined],
      ["ann", "change_order", { id: 1, total: 2n ** 70n }],
      ["", "echo", { since: new Date(0), maybe: Option.some(1), count: null, text: undefined }],
      ["", "echo", { since: new Date(NaN) }],
      ["", "echo", { count: NaN }],
      ["", "get_order", { id: 1 }],
      ["bob", "get_order", { id: 1 }],
      ["ann", "get_order", { id: 9 }],
      ["ann", "get_order", {}],
      ["ann", "delete_order", { id: 1 }],
      ["ann", "change_order", { id: 2, total: 1n }]
    ]
    const seen = Effect.match({
      onSuccess: (output) => output,
      onFailure: (error) => [error.constructor, error.message, { ...error }]
    })
    for (const [id, name, args] of calls) {
      const direct = specs
        .get(name)
        .dispatch(args)
        .pipe(Effect.provide([services, Principal.layer({ id })]))
      const client = yield* clientOf(server, id || undefined)
      expect(yield* seen(client[name](args))).toEqual(yield* seen(direct))
    }
  })
)

it.live("a spec with zod schemas is parsed once, on the server, and the token may come from an async function", () =>
  Effect.gen(function* () {
    const Double = SelectorSpec()("double", {
      kind: "one",
      description: "Doubles.",
      reads: z.object({ at: z.date(), n: z.int().transform((n) => n * 2) }),
      presenter: z.object({
        at: z.date(),
        n: z
          .int()
          .transform((n) => n + 1)
          .pipe(z.int())
      })
    })
      .selector((args) => args)
      .permissions(Permission.SignedIn)
    const registry = SpecRegistry.make(Double)
    const { url } = yield* serve(Layer.provide(SpecsApi.layer(registry), [registry.layer, bearer]))
    const client = yield* SpecsClient.make(registry, { baseUrl: new URL(url), token: () => tokenOf("ann") })
    expect(yield* client.double({ at: new Date(0), n: 2 })).toEqual({ at: new Date(0), n: 5 })
  }).pipe(Effect.provide(FetchHttpClient.layer))
)

it.live("a declared error arrives as its own class, without its fields", () =>
  Effect.gen(function* () {
    const client = yield* clientOf(yield* shop(), "ann")
    const change = (fail) => client.change_order({ id: 1, total: 1n, fail })
    const [soldOut, quota] = [
      yield* Effect.catchTag(change("sold_out"), "SoldOut", Effect.succeed),
      yield* Effect.flip(change("quota"))
    ]
    expect(soldOut).toBeInstanceOf(SoldOut)
    expect(soldOut).not.toHaveProperty("supplier")
    expect([quota instanceof OverQuota, quota._tag, quota.message]).toEqual([true, "OverQuota", "Try tomorrow."])
    expect(
      yield* Effect.flip(
        Effect.gen(function* () {
          yield* quota
        })
      )
    ).toBe(quota)
    expect(yield* Effect.flip(change("bug"))).toMatchObject({ _tag: "RequestFailed", status: 500 })
  })
)

it.live.each([
  ["a proxy's page", HttpServerResponse.text("Bad gateway", { status: 502 })],
  ["another server's error", HttpServerResponse.jsonUnsafe({ error: "no" }, { status: 404 })],
  ["another output", HttpServerResponse.jsonUnsafe({ id: "one" })]
])("%s is RequestFailed", ([, response]) =>
  Effect.gen(function* () {
    const client = yield* clientOf(yield* serve(HttpRouter.add("*", "*", response)))
    expect(yield* Effect.flip(client.get_order({ id: 1 }))).toMatchObject({
      _tag: "RequestFailed",
      status: response.status
    })
  })
)

it.live("a server that has stopped is RequestFailed", () =>
  Effect.gen(function* () {
    const client = yield* clientOf(yield* Effect.scoped(serve(Layer.empty)))
    expect(yield* Effect.flip(client.echo())).toBeInstanceOf(SpecsClient.RequestFailed)
  })
)
