import { execFile } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, References } from "effect"
import { HttpServer } from "effect/http"
import { App } from "effect-spec-agents/app"
import { Server } from "effect-spec-agents/http"
import { afterAll } from "vitest"
import { collect } from "#console"
import { built } from "../../../packages/testing/test/built.ts"
import app from "../spec-agents.config.ts"

const DATA_DIR = mkdtempSync(join(tmpdir(), "billing-sign-in-"))
afterAll(() => rmSync(DATA_DIR, { recursive: true }))

const { argsOf } = await built("examples/billing/sign-in.ts", "examples/billing/src/SignIn.ts")

const serve = Effect.fnUntraced(function* (settings: object) {
  const server = Layer.provide(Server.layer(App.routes(app), { port: 0 }), [
    ConfigProvider.layer(ConfigProvider.fromUnknown({ DATA_DIR, ...settings })),
    Layer.succeed(References.MinimumLogLevel, "Error")
  ])
  const [services, offered] = yield* collect(Layer.build(server))
  return { offered, origin: yield* Effect.provide(HttpServer.addressFormattedWith(Effect.succeed), services) }
})

const userOf = (origin: string, token: string) =>
  Effect.promise(async () => {
    const answer = await fetch(`${origin}/console/catalog/overview`, { headers: { authorization: `Bearer ${token}` } })
    return (await answer.json()).user
  })

it.live("without a secret, the server offers links that sign in", () =>
  Effect.gen(function* () {
    const { origin, offered } = yield* serve({})
    expect(yield* userOf(origin, offered[1]!.token)).toEqual({ id: "maya", tenantId: "acme" })
  })
)

it.live("with a secret, the server offers none, and the script prints links that sign in", () =>
  Effect.gen(function* () {
    const JWT_SECRET = "a secret of the tests, long enough for HS256"
    const { origin, offered } = yield* serve({ JWT_SECRET })
    const env = { JWT_SECRET, PORT: new URL(origin).port }
    const { stdout } = yield* Effect.promise(() =>
      promisify(execFile)(process.execPath, argsOf("examples/billing/sign-in.ts"), { env })
    )
    const [, address, token] = /^(\S+)#token=(\S+)$/m.exec(stdout)!
    expect([offered, address]).toEqual([[], `${origin}/console`])
    expect(yield* userOf(origin, token!)).toEqual({ id: "sam", tenantId: "acme" })
  })
)
