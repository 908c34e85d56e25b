import * as Fs from "node:fs"
import { ConfigProvider, Effect, Fiber, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Store } from "effect-spec-agents/store"
import { afterAll, beforeAll, describe, expect, it } from "vitest"
import { postgresBin, startTlsServer } from "./tlsServer.ts"

describe.runIf(postgresBin)("on a server with TLS", () => {
  let server: Awaited<ReturnType<typeof startTlsServer>>
  beforeAll(async () => {
    server = await startTlsServer()
    await server.setTls("on")
  })
  afterAll(() => server?.stop())

  /** `@name` stands for one of the server's files. */
  const storeAt = (query: string, variables = {}, who = "postgres@localhost") => {
    const withFiles = (text: string) => text.replaceAll(/@([\w.]+)/g, (_, name) => server.file(name))
    const env = JSON.parse(withFiles(JSON.stringify({ HOME: "@nowhere", ...variables })))
    const url = `postgres://${who}:${server.port}/postgres?${withFiles(query)}`
    return Layer.provide(Store.layerPostgres({ url }), ConfigProvider.layer(ConfigProvider.fromEnv({ env })))
  }

  /** How the server sees the connection, or why there is none. */
  const connect = (...args: Parameters<typeof storeAt>) =>
    SqlClient.use((sql) => sql`select version from pg_stat_ssl where pid = pg_backend_pid()`).pipe(
      Effect.provide(storeAt(...args)),
      Effect.match({ onSuccess: ([row]) => row.version ?? "plaintext", onFailure: ({ message }) => message }),
      Effect.runPromise
    )

  const [tls, plain, untrusted, misnamed] = [/^TLSv1.3$/, /^plaintext$/, /certificate.*sslrootcert/, /does not match/]

  it.each<[string, RegExp, object?, string?]>([
    ["", tls],
    ["", plain, {}, "plain@localhost"],
    ["sslmode=disable", plain],
    ["sslmode=allow", plain],
    ["sslmode=allow", tls, {}, "secure@localhost"],
    ["sslmode=require", tls],
    ["sslmode=require", /pg_hba/, {}, "plain@localhost"],
    ["ssl=true", /pg_hba/, {}, "plain@localhost"],
    ["ssl=false", plain],
    ["sslmode=require&sslrootcert=@other.crt", untrusted],
    ["sslmode=verify-ca&sslrootcert=@ca.crt", tls, {}, "postgres@127.0.0.1"],
    ["sslmode=verify-ca&sslrootcert=@other.crt", untrusted],
    ["sslmode=verify-ca", untrusted],
    ["sslmode=verify-full&sslrootcert=@ca.crt", tls],
    ["sslmode=verify-full&sslrootcert=@ca.crt", misnamed, {}, "postgres@127.0.0.1"],
    ["sslmode=verify-full&sslrootcert=@ca.crt&sslcrl=@revoked.crl", /certificate revoked/],
    ["sslmode=verify-full&ssl=true", untrusted],
    ["sslrootcert=system", untrusted],
    ["sslmode=require&channel_binding=require", untrusted],
    ["sslmode=require&channel_binding=require&sslrootcert=@ca.crt", tls],
    ["sslaccept=strict", untrusted],
    ["ssl_max_protocol_version=TLSv1.2", /^TLSv1.2$/],
    ["sslmode=require", /valid client certificate/, {}, "client@localhost"],
    ["sslcert=@client.crt&sslkey=@client.key", tls, {}, "client@localhost"],
    ["sslcert=@client.crt&sslkey=@locked.key&sslpassword=sesame", tls, {}, "client@localhost"],
    ["sslcert=@client.crt&sslkey=@locked.key&sslpassword=wrong", /decrypt/, {}, "client@localhost"],
    ["", plain, { PGSSLMODE: "disable" }],
    ["ssl=true", tls, { PGSSLMODE: "disable" }],
    ["", untrusted, { PGSSLMODE: "verify-full" }],
    ["", tls, { PGSSLMODE: "verify-full", PGSSLROOTCERT: "@ca.crt" }],
    ["", tls, { PGSSLCERT: "@client.crt", PGSSLKEY: "@client.key" }, "client@localhost"],
    ["sslmode=required", /use one of disable, allow/],
    ["", /use one of disable, allow/, { PGSSLMODE: "on" }],
    ["ssl=true&sslmode=disable", /remove one/],
    ["sslrootcert=system&sslmode=require", /needs sslmode=verify-full/],
    ["sslrootcert=@missing.crt", /no such file.*missing.crt/],
    ["sslcert=@ca.crt", /needs sslkey/],
    ["sslidentity=a.p12", /sslidentity is no setting/],
    ["sslnegotiation=direct", /cannot be honoured/],
    ["", /cannot be honoured/, { PGGSSENCMODE: "require" }]
  ])("?%s gives %s %j %s", async (query, outcome, variables, who) => {
    expect(await connect(query, variables, who)).toMatch(outcome)
  })

  it("the CA in ~/.postgresql is heeded", async () => {
    Fs.cpSync(server.file("other.crt"), server.file("home/.postgresql/root.crt"))
    expect(await connect("sslmode=require", { HOME: "@home" })).toMatch(untrusted)
  })

  it("a Unix socket needs no TLS", async () => {
    expect(await connect("host=@.", { PGSSLMODE: "require" })).toMatch(plain)
  })

  it("a statement can be cancelled through TLS", () =>
    Effect.gen(function* () {
      const sql = yield* SqlClient
      const sleepers = sql`select 1 from pg_stat_activity where wait_event = 'PgSleep'`
      const sleeping = yield* Effect.forkChild(sql`select pg_sleep(600)`)
      yield* Effect.repeat(sleepers, { until: (rows) => rows.length === 1 })
      yield* Fiber.interrupt(sleeping)
      expect(yield* Effect.repeat(sleepers, { until: (rows) => rows.length === 0, times: 1000 })).toEqual([])
    }).pipe(Effect.provide(storeAt("sslmode=verify-full&sslrootcert=@ca.crt")), Effect.runPromise))

  it("once the server has no TLS, only settings that allow plaintext connect", async () => {
    await server.setTls("off")
    expect(await connect("")).toMatch(plain)
    for (const [query, variables] of [["ssl=true"], ["", { PGSSLMODE: "require" }], ["", { PGREQUIRESSL: "1" }]]) {
      expect(await connect(query, variables)).toMatch(/does not support TLS/)
    }
  })
})
