import { createHmac, generateKeyPairSync, sign } from "node:crypto"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { Permission, SelectorSpec, SpecRegistry } from "effect-spec-agents"
import { Authentication, SpecsApi } from "effect-spec-agents/http"
import { serve, using } from "./app.ts"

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

const app = (cooldown?) => () =>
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
      claims: Schema.Struct({ role: Schema.String })
    })
    const { as, logs } = yield* serve(Layer.provide(SpecsApi.layer(SpecRegistry.make(Me)), [authentication, Me.layer]))
    const me = (token) => as().call("GET", "/specs/me", undefined, { headers: { authorization: `Bearer ${token}` } })
    return { provider, me, logs }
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

// Building the Layer fetches nothing.
it.effect.each([
  ["an http one on loopback", { url: "http://provider.invalid/keys" }],
  ["an http one on loopback", { url: "keys.json" }],
  ["without credentials", { url: "http://a:b@127.0.0.1/keys" }],
  ['set it to the tokens\' "aud"', { audience: "" }],
  ['set it to the tokens\' "iss"', { issuer: undefined }]
])("a bad setting fails the Layer with the cure: %s", ([cure, options]) =>
  Effect.map(
    Effect.flip(Layer.build(Authentication.layerJwks({ url: "http://127.0.0.1/keys", ...policy, ...options }))),
    (error) => expect(error).toMatchObject({ _tag: "AuthenticationSetupError", message: expect.stringContaining(cure) })
  )
)
