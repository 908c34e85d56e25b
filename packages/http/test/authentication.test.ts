import { createHmac } from "node:crypto"
import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, Redacted, Schema } from "effect"
import { HttpServerRequest } from "effect/http"
import { Authentication } from "effect-spec-agents/http"
import { desk, secret, serve, using } from "./app.ts"
import { NotPermitted } from "effect-spec-agents"

const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url")
const signed = (claims, key = Redacted.value(secret)) => {
  const text = `${part({ alg: "HS256", typ: "JWT" })}.${part(claims)}`
  return `${text}.${createHmac("sha256", key).update(text).digest("base64url")}`
}
const exp = 2 ** 33

const principalOf = (authorization, options = {}) =>
  Authentication.use(({ authenticate }) =>
    authenticate(HttpServerRequest.fromWeb(new Request("http://localhost/", { headers: { authorization } })), "http")
  ).pipe(Effect.provide(Authentication.layerJwt({ secret, ...options })))

describe("bearer tokens", () => {
  it.live("give a principal of the subject and the named claims alone", () =>
    Effect.gen(function* () {
      const header = `bearer ${signed({ sub: "ann", exp, id: "bob", role: "staff", org: "acme" })}`
      expect(yield* principalOf(header)).toEqual({ id: "ann" })
      const claims = Schema.Struct({ id: Schema.String, role: Schema.String })
      expect(yield* principalOf(header, { claims })).toEqual({ id: "ann", role: "staff" })
    })
  )

  it.live.each([
    ["has expired", signed({ sub: "ann", exp: 1 })],
    ['"exp" is missing', signed({ sub: "ann" })],
    ['"sub" is missing', signed({ exp })],
    ["not valid", signed({ sub: "ann", exp }, "another secret")],
    ["not valid", `${part({ alg: "none" })}.${part({ sub: "ann", exp })}.`],
    ["not valid", "a.b.c"],
    ["must be", "two words"],
    ['"aud" is not accepted', signed({ sub: "ann", exp, aud: "other" }), { audience: "us" }],
    ['"iss" is missing', signed({ sub: "ann", exp }), { issuer: "us" }],
    ["which the server would ignore", signed({ sub: "ann", exp, tenantId: "acme" }), {}],
    ["claims do not fit", signed({ sub: "ann", exp }), { claims: Schema.Struct({ role: Schema.String }) }]
  ])("are refused with the cause: %s", ([message, token, options]) =>
    Effect.map(Effect.flip(principalOf(`Bearer ${token}`, options)), (error) => {
      expect(error).toMatchObject({ unauthenticated: true, message: expect.stringContaining(message) })
    })
  )

  it.effect("need a secret of 32 bytes, and fail with the cure", () =>
    Effect.gen(function* () {
      const short = Redacted.make("short")
      for (const effect of [principalOf("", { secret: short }), Authentication.signJwt(short, { sub: "ann" })]) {
        expect(yield* Effect.flip(effect)).toMatchObject({
          _tag: "AuthenticationSetupError",
          message: expect.stringContaining("openssl rand")
        })
      }
    })
  )
})

it.effect.each([
  Authentication.layer(() => undefined, { issuer: "us" }),
  Authentication.layerJwt({ secret, issuer: "us" }),
  Authentication.layerJwks({ url: "http://127.0.0.1/keys", issuer: "us", audience: "app" })
])("each Layer tells its issuer (%#)", (layer) =>
  Effect.provide(
    Authentication.useSync(({ issuer }) => expect(issuer).toBe("us")),
    layer
  )
)

describe("the app's own function", () => {
  const authentication = Authentication.layer(async ({ cookies }) => {
    if (cookies.session === "broken") throw new Error("the session table is down")
    if (cookies.session === "expired") throw NotPermitted.signIn()
    return cookies.session ? { id: cookies.session } : undefined
  })

  it(
    "lets in those whom it names, and nobody when it fails",
    using(
      () => desk([], { authentication }),
      async ({ as, logs }) => {
        const get = (cookie) => as().send("GET", "/conversations", undefined, { headers: { cookie } })
        const [known, stranger, broken] = [await get("session=ann"), await get(""), await get("session=broken")]
        expect([known.status, stranger.status, broken.status]).toEqual([200, 401, 500])
        expect((await get("session=expired")).status).toBe(401)
        expect(stranger.headers.get("www-authenticate")).toBe("Bearer")
        expect(await broken.json()).toEqual({ error: { code: "internal", message: "Something went wrong." } })
        expect(logs.join()).toContain("the session table is down")
        expect((await as().get("/health")).status).toBe(200)
      }
    )
  )
})

it.live.each([{}, { HOST: "" }])("the server binds to loopback under %o", (env) =>
  serve(Layer.empty).pipe(
    Effect.map(({ url }) => expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)),
    Effect.provide(ConfigProvider.layer(ConfigProvider.fromUnknown(env)))
  )
)
