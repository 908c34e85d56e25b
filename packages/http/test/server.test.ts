import { expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { Server } from "effect-spec-agents/http"
import { serve } from "./app.ts"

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
