import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { inspect } from "node:util"
import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Store } from "effect-spec-agents/store"
import { serverUrl, throwawayUrl } from "./databases.ts"

const storeFor = (env: Record<string, string>) =>
  Layer.provide(Store.layerConfig(), ConfigProvider.layer(ConfigProvider.fromEnv({ env })))

const refusal = (env: Record<string, string>) => Effect.flip(Layer.build(storeFor(env)))

/** The port of a server that hangs up on everyone. */
const rudePort = Effect.gen(function* () {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1")
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close()))
  yield* Effect.promise(() => once(server, "listening"))
  return (server.address() as AddressInfo).port
})

it.live("production needs DATABASE_URL or DATA_DIR, and an empty one is not set", () =>
  Effect.gen(function* () {
    for (const env of [{}, { DATABASE_URL: "", DATA_DIR: "" }]) {
      const error = yield* refusal({ NODE_ENV: "production", ...env })
      expect(error.message).toMatch(/DATABASE_URL is not set.*DATA_DIR/)
    }
  })
)

it.live("a URL that does not work stops the start with the cure, and without the password", () =>
  Effect.gen(function* () {
    const host = `127.0.0.1:${yield* rudePort}`
    for (const DATABASE_URL of [
      `postgres://app:hunter2@${host}/app`,
      `postgres://app:hunter2#@${host}/app`,
      `postgres://app:hunter2%@${host}/app`,
      `mysql://app:hunter2@${host}/app`,
      "password=hunter2"
    ]) {
      const error = yield* refusal({ DATABASE_URL })
      expect(error.message).toMatch(/could not connect to PostgreSQL: .+DATABASE_URL/)
      expect(inspect(error, { depth: null, customInspect: false })).not.toContain("hunter2")
    }
  })
)

describe.skipIf(!serverUrl)("with a server", () => {
  it.live("DATABASE_URL comes before DATA_DIR", () =>
    Effect.gen(function* () {
      const store = storeFor({ DATABASE_URL: yield* throwawayUrl, DATA_DIR: "unused" })
      expect((yield* Effect.provide(SqlClient, store)).driver).toBe("pg")
    })
  )

  it.live("the server's own reason for a refusal is passed on", () =>
    Effect.gen(function* () {
      const DATABASE_URL = Object.assign(new URL(serverUrl!), { pathname: "never_created" }).href
      expect((yield* refusal({ DATABASE_URL })).message).toContain('database "never_created" does not exist')
    })
  )
})
