import { expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { Server } from "effect-spec-agents/http"
import { serve } from "./app.ts"

it.live("a long id in a path reaches its route", () =>
  Effect.gen(function* () {
    const { as } = yield* serve(
      HttpRouter.add("GET", "/:id", Effect.map(HttpRouter.params, HttpServerResponse.jsonUnsafe))
    )
    const id = "x".repeat(2000)
    expect(yield* Effect.promise(() => as().get(`/${id}`))).toEqual({ status: 200, body: { id } })
  })
)

it.live("a server that cannot listen names the cause", () =>
  Effect.gen(function* () {
    const failureAt = (PORT: string) =>
      Layer.build(Server.layer(Layer.empty)).pipe(
        Effect.provide(ConfigProvider.layer(ConfigProvider.fromUnknown({ PORT }))),
        Effect.flip
      )
    const { url } = yield* serve(Layer.empty)
    expect((yield* failureAt(new URL(url).port)).message).toMatch(/EADDRINUSE.*Set another HOST or PORT/)
    expect((yield* failureAt("70000")).message).toContain("PORT")
  })
)
