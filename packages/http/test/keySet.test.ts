import { createHmac, generateKeyPairSync, sign } from "node:crypto"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { TestClock } from "effect/testing"
import { Permission, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { Authentication, McpApi, SpecsApi } from "effect-spec-agents/http"
import { initialize } from "../../mcp/test/serverClients.ts"
import { secret, serve, using } from "./app.ts"

const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url")
const policy = { issuer: "the-provider", audience: "the-app" }
const good = { iss: policy.issuer, aud: policy.audience, sub: "ann", exp: 2 ** 33, role: "staff" }

const keyOf = (kid, alg, { publicKey, privateKey }) => ({
  jwk: { ...publicKey.export({ format: "jwk" }), kid, use: "sig", x5t: "ignored" },
  token: (claims = {}) => {
    const text = `${part({ alg, kid })}.${part({ ...good, ...claims })}`
    return `${text}.${sign("sha256", Buffer.from(text), { key: privateKey, dsaEncoding: "ieee-p1363" }).toString("base64url")}`
  }
})
const rsa = keyOf("one", "RS256", generateKeyPairSync("rsa", { modulusLength: 2048 }))
const curve = keyOf("two", "ES256", generateKeyPairSync("ec", { namedCurve: "P-256" }))

const Me = SelectorSpec()("me", {
  kind: "one",
  description: "The caller.",
  presenter: Schema.Struct({ id: Schema.String, role: Schema.String })
})
  .selector((_, { principal }) => principal)
  .permissions(Permission.SignedIn)

const app =
  (cooldown?, options = {}) =>
  () =>
    Effect.gen(function* () {
      const provider = { fetches: 0, answer: HttpServerResponse.jsonUnsafe({ keys: [rsa.jwk] }) }
      const { url } = yield* serve(
        HttpRouter.add(
          "GET",
          "/keys",
          Effect.sync(() => (provider.fetches++, provider.answer))
        )
      )
      const authentication = Authentication.layerJwks({
        url: `${url}/keys`,
        ...policy,
        cooldown,
        claims: Schema.Struct({ role: Schema.String }),
        ...options
      })
      const specs = SpecRegistry.make(Me)
      const { as, logs } = yield* serve(
        Layer.provide(Layer.merge(SpecsApi.layer(specs), McpApi.layer(specs)), [authentication, Me.layer])
      )
      const me = (token) => as().call("GET", "/specs/me", undefined, { headers: { authorization: `Bearer ${token}` } })
      /** Which of the two kinds of route a token with these claims opens. */
      const opens = async (claims) => {
        const token = rsa.token(claims)
        const headers = { authorization: `Bearer ${token}`, accept: "application/json, text/event-stream" }
        const statuses = {
          http: (await me(token)).status,
          mcp: (await as().send("POST", "/mcp", initialize, { headers })).status
        }
        for (const status of Object.values(statuses)) expect([200, 401]).toContain(status)
        return Object.keys(statuses).filter((surface) => statuses[surface] === 200)
      }
      return { provider, me, opens, logs }
    })

it(
  "a key set admits only its own tokens for this app, and is fetched once",
  using(app(), async ({ me, provider }) => {
    expect(await me(rsa.token())).toEqual({ status: 200, body: { id: "ann", role: "staff" } })
    const text = `${part({ alg: "HS256", kid: "one" })}.${part(good)}`
    const symmetric = `${text}.${createHmac("sha256", rsa.jwk.n).update(text).digest("base64url")}`
    for (const token of [
      rsa.token({ aud: "other" }),
      rsa.token({ iss: "other" }),
      rsa.token({ exp: 1 }),
      curve.token(),
      symmetric
    ]) {
      expect((await me(token)).status).toBe(401)
    }
    expect(provider.fetches).toBe(1)
  })
)

it(
  "a key that is rotated in is picked up",
  using(app(0), async ({ me, provider }) => {
    expect((await me(curve.token())).status).toBe(401)
    provider.answer = HttpServerResponse.jsonUnsafe({ keys: [curve.jwk] })
    expect((await me(curve.token())).status).toBe(200)
  })
)

it(
  "a key set that cannot be fetched is the server's fault, until it can",
  using(app(0), async ({ me, provider, logs }) => {
    const { answer } = provider
    for (const broken of [
      HttpServerResponse.empty({ status: 503 }),
      HttpServerResponse.text("<html>"),
      HttpServerResponse.redirect("/keys")
    ]) {
      provider.answer = broken
      expect((await me(rsa.token())).status).toBe(500)
    }
    expect(provider.fetches).toBe(3)
    expect(logs.join()).toContain("status 503")
    provider.answer = answer
    expect((await me(rsa.token())).status).toBe(200)
  })
)

it(
  "a key that cannot be read is logged, and takes no other with it",
  using(app(), async ({ me, provider, logs }) => {
    const unfit = [
      { kty: "RSA", kid: "no-modulus", e: "AQAB" },
      { ...rsa.jwk, n: "not base64!" },
      { kty: "oct", kid: "shared", k: "c2VjcmV0" },
      { ...curve.jwk, x: 7 },
      null
    ]
    provider.answer = HttpServerResponse.jsonUnsafe({ keys: [...unfit, rsa.jwk] })
    expect([(await me(rsa.token())).status, (await me(curve.token())).status]).toEqual([200, 401])
    expect(logs.join()).toMatch(/no-modulus.. is ignored/)
    expect(logs.join()).not.toContain("c2VjcmV0")
  })
)

const [page, mcpAudience] = ["https://shop.example.com", "https://shop.example.com/mcp"]
const clerk = { audience: undefined, authorizedParties: [page] }
const session = { aud: undefined, azp: page, sid: "sess_1", sts: "active", v: 2 }
const oauthClient = { aud: undefined, client_id: "client_1", scope: "profile" }

it(
  "Clerk's session token opens the routes for the pages listed, and no other token of that issuer does",
  using(app(undefined, clerk), async ({ opens }) => {
    expect(await opens(session)).toEqual(["http"])
    for (const claims of [
      { ...session, azp: "https://other.example.com" },
      { ...session, azp: undefined },
      { ...session, sts: "pending" },
      { ...session, aud: "another-service" },
      { ...session, aud: "https://other.example.com/mcp" },
      oauthClient
    ]) {
      expect(await opens(claims)).toEqual([])
    }
  })
)

it.each([
  ["mcpAudience", { mcpAudience }, { ...oauthClient, aud: mcpAudience }],
  ["isForMcp", { isForMcp: (claims) => "client_id" in claims }, oauthClient]
])("beside authorizedParties and %s, no token opens both MCP and the other routes", (_, options, token) =>
  using(app(undefined, { ...clerk, ...options }), async ({ opens }) => {
    expect(await opens(session)).toEqual(["http"])
    expect(await opens(token)).toEqual(["mcp"])
    expect(await opens({ ...token, azp: page })).toEqual(["mcp"])
    expect(await opens({ ...token, aud: "https://other.example.com/mcp" })).toEqual([])
  })()
)

it(
  "Entra's tokens share one audience, and are told apart by their client and scope",
  using(
    app(undefined, {
      authorizedParties: ["web-client"],
      isForMcp: ({ scp }) => String(scp).split(" ").includes("mcp")
    }),
    async ({ opens }) => {
      expect(await opens({ azp: "web-client", scp: "shop" })).toEqual(["http"])
      expect(await opens({ azp: "mcp-client", scp: "shop mcp" })).toEqual(["mcp"])
      expect(await opens({ azp: "mcp-client", scp: "shop" })).toEqual([])
      expect(await opens({ azp: "web-client", aud: undefined })).toEqual([])
    }
  )
)

it.effect.each([
  [undefined, 5],
  ["1 minute", 60],
  [0, 0]
])("a clockTolerance of %s lets the issuer's clock differ by %i seconds", ([clockTolerance, seconds]) =>
  Effect.gen(function* () {
    yield* TestClock.setTime(1_000_000)
    const { authenticate } = yield* Effect.provide(Authentication, Authentication.layerJwt({ secret, clockTolerance }))
    const passes = Effect.fnUntraced(function* (claims) {
      const authorization = `Bearer ${yield* Authentication.signJwt(secret, { sub: "ann", ...claims })}`
      return yield* Effect.isSuccess(authenticate({ headers: { authorization } }, "http"))
    })
    const times = [{ nbf: 1000 + seconds }, { nbf: 1001 + seconds }, { exp: 1001 - seconds }, { exp: 1000 - seconds }]
    expect(yield* Effect.forEach(times, (claims) => passes(claims))).toEqual([true, false, true, false])
  })
)

// Building the Layer fetches nothing.
it.effect.each([
  ["an http one on loopback", { url: "http://provider.invalid/keys" }],
  ["an http one on loopback", { url: "keys.json" }],
  ["without credentials", { url: "http://a:b@127.0.0.1/keys" }],
  ['set it to the tokens\' "aud"', { audience: "" }],
  ["set authorizedParties", { audience: undefined }],
  ["must list", { audience: undefined, authorizedParties: [] }],
  ["must list", { authorizedParties: "https://shop.example.com" }],
  ["must be a duration", { clockTolerance: Infinity }],
  ['set it to the tokens\' "iss"', { issuer: undefined }]
])("a bad setting fails the Layer with the cure: %s", ([cure, options]) =>
  Effect.map(
    Effect.flip(Layer.build(Authentication.layerJwks({ url: "http://127.0.0.1/keys", ...policy, ...options }))),
    (error) => expect(error).toMatchObject({ _tag: "AuthenticationSetupError", message: expect.stringContaining(cure) })
  )
)
