import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { HttpRouter, HttpServer, HttpServerResponse } from "effect/http"
import { HttpApiBuilder, HttpApiEndpoint, HttpApiGroup } from "effect/http-api"
import { ArgumentLimits } from "effect-spec-agents"
import { SpecsApi } from "effect-spec-agents/http"
import { serve, tokenOf, using } from "./app.ts"
import { services, shop, specs } from "./shop.ts"

const first = { id: 1, total: "30", placedAt: "2030-01-31T09:30:00.000Z" }
const outcome = ({ status, body }) => [status, body.error?.issues?.[0].code ?? body.error?.code]

describe("a spec's routes", () => {
  it(
    "give one answer by POST, by GET and by its own route",
    using(shop, async ({ as }) => {
      const ann = as("ann")
      for (const answer of [
        ann.post("/specs/get_order", { id: 1 }),
        ann.get("/specs/get_order?id=1"),
        ann.get("/orders/1")
      ]) {
        expect(await answer).toEqual({ status: 200, body: first })
      }
      expect((await ann.get("/orders?ordering=-total,id&limit=1")).body).toMatchObject({
        items: [{ id: 2 }],
        totalPages: 2
      })
      expect((await as().get("/echo/a%2Fb%20%C3%A9")).body).toEqual({ text: "a/b é" })
      expect((await as().get("/echo/a;b")).body.error.message).toContain('write it as "%3B"')
    })
  )

  it(
    "refuse with the kernel's statuses, and keep an error's fields",
    using(shop, async ({ as }) => {
      const change = (sub, id, fail?) => as(sub).call("PATCH", `/orders/${id}`, { total: 5, fail })
      const answers = await Promise.all([
        change(undefined, 1),
        change("bob", 1),
        change("ann", 9),
        change("ann", "x"),
        change("ann", 2),
        change("ann", 1, "sold_out"),
        change("ann", 1, "quota"),
        change("ann", 1, "bug"),
        as("ann").call("DELETE", "/orders/1")
      ])
      expect(answers.map(outcome)).toEqual([
        [401, "unauthenticated"],
        [403, "not_permitted"],
        [404, "not_found"],
        [400, "invalid_type"],
        [410, "shipped"],
        [409, "sold_out"],
        [429, "quota"],
        [500, "internal"],
        [403, "approval_required"]
      ])
      expect(JSON.stringify(answers)).not.toContain("secret")
    })
  )

  it(
    "answer a stranger where the spec is Unrestricted, but not a bad token",
    using(shop, async ({ as }) => {
      expect(await as().call("POST", "/specs/echo")).toEqual({ status: 200, body: {} })
      const bad = await as().send("GET", "/specs/echo", undefined, { headers: { authorization: "Bearer a.b.c" } })
      expect([bad.status, bad.headers.get("www-authenticate")]).toEqual([401, "Bearer"])
    })
  )

  it(
    "never write on GET, and name the nearest to an unknown spec",
    using(shop, async ({ as }) => {
      for (const method of ["GET", "HEAD"]) {
        const response = await as("ann").send(method, "/specs/change_order?id=1&total=5")
        expect([response.status, response.headers.get("allow")]).toEqual([405, "POST"])
      }
      expect((await as("ann").post("/specs/get_ordr")).body.error.message).toContain("The nearest are get_order")
      expect(outcome(await as("ann").get("/specs/constructor?a=1"))).toEqual([404, "not_found"])
    })
  )

  it(
    "join the path, the query string and the body, and refuse them where they disagree",
    using(shop, async ({ as }) => {
      const patch = (path, body) => as("ann").call("PATCH", path, body)
      expect((await patch("/orders/1?total=5", { id: 1 })).body).toEqual({ ...first, total: "5" })
      for (const answer of [patch("/orders/1", { id: 3, total: 5 }), patch("/orders/1?id=3", { total: 5 })]) {
        expect((await answer).body.error.message).toMatch(/^id: Given twice/)
      }
      expect(outcome(await as("ann").call("DELETE", "/orders/1", { dryRun: true }))).toEqual([400, "unknown_key"])
    })
  )

  it(
    "take a browser's DELETE, and refuse its form",
    using(shop, async ({ as }) => {
      const init = { headers: { origin: "http://localhost", "content-type": "text/plain" } }
      expect((await as("ann", { role: "staff" }).call("DELETE", "/orders/1", undefined, init)).status).toBe(200)
      expect((await as("ann").call("POST", "/specs/change_order?id=1&total=5", undefined, init)).status).toBe(415)
    })
  )

  it(
    "refuse malformed, oversized and deeply nested bodies",
    using(shop, async ({ as }) => {
      const bodies = [
        "{",
        "[]",
        new Uint8Array([0xff]),
        { text: "x".repeat(2 ** 20) },
        `{"tree":${"[".repeat(4e5)}${"]".repeat(4e5)}}`
      ]
      const answers = []
      for (const body of bodies) answers.push(outcome(await as().post("/specs/echo", body)))
      expect(answers).toEqual([
        [400, "invalid_json"],
        [400, "invalid_type"],
        [400, "invalid_json"],
        [413, "too_large"],
        [400, "too_deep"]
      ])
      expect((await as().post("/specs/echo", '\uFEFF{"count":1}\r\n')).body).toEqual({ count: 1 })
    })
  )

  it(
    "refuse an Idempotency-Key that no store would keep",
    using(shop, async ({ as }) => {
      const { body } = await as("ann").call("PATCH", "/orders/1", { total: 5 }, { headers: { "idempotency-key": "k" } })
      expect(body.error.issues[0].path).toEqual(["Idempotency-Key"])
    })
  )

  it(
    "hide an unlisted spec on every route and in the document",
    using(
      () => shop({ isListed: ({ name, principal }) => name !== "change_order" || principal.id === "ann" }),
      async ({ as }) => {
        const bob = as("bob")
        for (const answer of [
          bob.get("/specs/change_order"),
          bob.post("/specs/change_order"),
          bob.call("PATCH", "/orders/3")
        ]) {
          expect((await answer).status).toBe(404)
        }
        for (const path of ["/openapi.json", "/docs"]) {
          const shows = async (sub?) => (await (await as(sub).send("GET", path)).text()).includes("change_order")
          expect([await shows("ann"), await shows("bob"), await shows()]).toEqual([true, false, false])
        }
      }
    )
  )
})

describe("mounting", () => {
  it(
    "puts the routes under a prefix, beside an app's own",
    using(
      () =>
        serve(
          Layer.merge(
            HttpRouter.add("GET", "/docs", HttpServerResponse.jsonUnsafe("ours")),
            Layer.provide(SpecsApi.layer(specs, { prefix: "/api" }), services)
          )
        ),
      async ({ as }) => {
        expect((await as("ann").get("/api/orders/1")).body).toEqual(first)
        expect((await as("ann").get("/api/specs/get_order?id=1")).body).toEqual(first)
        expect((await as().get("/docs")).body).toBe("ours")
        expect((await as().get("/api/openapi.json")).body.paths).toHaveProperty(["/api/orders/{id}"])
      }
    )
  )

  it("gives a fetch handler, which keeps the mount's limits", async () => {
    const routes = SpecsApi.layer(specs, { docs: false }).pipe(
      Layer.provide([services, ArgumentLimits.layer({ maxBytes: 100 })])
    )
    const { handler, dispose } = HttpRouter.toWebHandler(routes, { disableLogger: true })
    const headers = { authorization: `Bearer ${await tokenOf("ann")}` }
    const send = (path, init?) => handler(new Request(`http://localhost${path}`, { headers, ...init }))
    expect(await (await send("/specs/get_order", { method: "POST", body: '{"id":1}' })).json()).toEqual(first)
    expect(await (await send("/specs/get_order?id=1#part")).json()).toEqual(first)
    expect((await send("/specs/echo", { method: "POST", body: " ".repeat(101) })).status).toBe(413)
    expect(await (await send(`/specs/echo?${"&".repeat(101)}`)).text()).toContain("over 100 bytes")
    expect((await send("/openapi.json")).status).toBe(404)
    await dispose()
  })

  it(
    "serves the specs as a group of an HttpApi that the app extends",
    using(
      () => {
        const api = SpecsApi.make(specs)
          .add(HttpApiGroup.make("own").add(HttpApiEndpoint.get("ping", "/ping", { success: Schema.String })))
          .prefix("/v1")
        const own = HttpApiBuilder.group(api, "own", (handlers) =>
          handlers.handle("ping", () => Effect.succeed("pong"))
        )
        return serve(
          HttpApiBuilder.layer(api, { openapiPath: "/openapi.json" }).pipe(
            Layer.provide([own, SpecsApi.layerGroup(api, specs)]),
            Layer.provide([services, HttpServer.layerServices])
          )
        )
      },
      async ({ as }) => {
        expect((await as().get("/v1/ping")).body).toBe("pong")
        expect((await as("ann").get("/v1/orders/1")).body).toEqual(first)
        expect((await as("ann").post("/v1/specs/get_order", { id: "1" })).body).toEqual(first)
        expect(outcome(await as("bob").get("/v1/specs/get_order?id=1"))).toEqual([403, "not_permitted"])
        expect(Object.keys((await as().get("/openapi.json")).body.paths)).toEqual(
          expect.arrayContaining(["/v1/ping", "/v1/orders/{id}"])
        )
      }
    )
  )
})
