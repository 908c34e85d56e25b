import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/sdk/client/auth.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { Effect, Layer } from "effect"
import { HttpRouter, HttpServerResponse } from "effect/http"
import { ArgumentLimits, Principal } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { Authentication, RunsApi, SpecsApi } from "effect-spec-agents/http"
import { describe, expect, onTestFinished, test } from "vitest"
import { allEvents, bearer, secret, tokenOf } from "../../http/test/app.ts"
import { options, services, specs } from "./serverApp.ts"
import { errorOf, initialize, listen, nested, shop, toolCall, withArguments } from "./serverClients.ts"

const accept = "application/json, text/event-stream"
const ping = { jsonrpc: "2.0", id: 9, method: "ping" }

const start = async (routes = shop(), path = "/mcp") => {
  const server = await listen(routes)
  onTestFinished(server.close)
  const as = (sub?: string, claims?: object, session?: string) => {
    const send = (body, headers = {}, method = "POST") =>
      server
        .as(sub, { aud: "mcp", ...claims })
        .send(method, path, body, { headers: { accept, ...(session && { "mcp-session-id": session }), ...headers } })
    const result = async (body) => (await (await send(body)).json()).result
    return {
      session,
      send,
      result,
      status: async (...args) => (await send(...args)).status,
      stateOf: async (job) => (await result(toolCall("job_state", { job }, 8))).structuredContent.state
    }
  }
  const open = async (sub: string, claims?: object) =>
    as(sub, claims, (await as(sub, claims).send(initialize)).headers.get("mcp-session-id")!)
  return { ...server, as, open }
}

/** Starts a call with the id 1, and gives its job once it is under way. */
const waiting = async (user) => {
  const job = crypto.randomUUID()
  return { job, response: await user.send(toolCall("wait", { job }, 1, { progressToken: 1 })) }
}

describe("signing in", () => {
  const issuer = "https://id.example.com"
  const withIssuer = Authentication.layer(() => undefined, { issuer })

  test("a request without a good token is 401, even inside a session", async () => {
    const { as, open } = await start()
    const { session } = await open("ada")
    const response = await as().send(initialize)
    expect([response.status, response.headers.get("www-authenticate")]).toEqual([401, "Bearer"])
    expect(await as(undefined, {}, session).status(ping)).toBe(401)
    expect(await as("ada", {}, session).status(ping, { authorization: "Bearer forged" })).toBe(401)
  })

  /** Every surface on one `Authentication`, and what each answers to a token with these claims. */
  const surfaces = async (authentication) => {
    const others = Layer.merge(SpecsApi.layer(specs, options), RunsApi.layer([]))
    const routes = Layer.provide(others, [services, authentication, AgentStore.layerMemory])
    const server = await listen(Layer.merge(shop({}, authentication), routes))
    onTestFinished(server.close)
    return async (claims: object) => {
      const { send, post } = server.as("ada", claims)
      const mcp = await send("POST", "/mcp", initialize, { headers: { accept } })
      const [spec, decision] = [await post("/specs/who_am_i"), await post("/approvals/a", { approve: true })]
      return [mcp.status, spec.status, decision.status]
    }
  }
  const [nowhere, mcpAlone, notMcp] = [
    [401, 401, 401],
    [200, 401, 401],
    [401, 200, 404]
  ]

  test("a token that was issued for MCP opens no other route, and no other token opens MCP", async () => {
    const statuses = await surfaces(bearer)
    for (const aud of ["mcp", "https://shop.example.com/mcp", ["shop", "http://localhost:3000/api/mcp/"]]) {
      expect(await statuses({ aud })).toEqual(mcpAlone)
    }
    for (const claims of [{}, { aud: "https://acmemcp" }]) expect(await statuses(claims)).toEqual(notMcp)
  })

  test("with mcpAudience, no token opens both MCP and the other routes", async () => {
    const statuses = await surfaces(Authentication.layerJwt({ secret, audience: "shop", mcpAudience: "tools" }))
    expect(await statuses({ aud: "tools" })).toEqual(mcpAlone)
    expect(await statuses({ aud: ["shop", "tools"] })).toEqual(mcpAlone)
    expect(await statuses({ aud: "shop" })).toEqual(notMcp)
  })

  test("a claim tells tokens apart where the issuer gives them all one audience", async () => {
    const isForMcp = (claims) => "client_id" in claims
    const statuses = await surfaces(Authentication.layerJwt({ secret, audience: "authenticated", isForMcp }))
    expect(await statuses({ aud: "authenticated", client_id: "desktop" })).toEqual(mcpAlone)
    expect(await statuses({ aud: "authenticated" })).toEqual(notMcp)
    for (const aud of ["another app", "https://another.example.com/mcp"]) {
      expect(await statuses({ aud, client_id: "desktop" })).toEqual(nowhere)
    }
  })

  test("one audience for both kinds of token is refused at the start, with the cure", async () => {
    const layer = Authentication.layerJwt({ secret, audience: "shop", mcpAudience: "shop" })
    expect((await Effect.runPromise(Effect.scoped(Effect.flip(Layer.build(layer))))).message).toContain("isForMcp")
  })

  test("a token that the app's own function takes everywhere does not open MCP", async () => {
    expect(await (await surfaces(Authentication.layer(() => ({ id: "ada" }))))({})).toEqual(notMcp)
    const throwing = Authentication.layer(async (_, surface) =>
      surface === "mcp" ? { id: "ada" } : Promise.reject(new Error("unexpected audience"))
    )
    expect(await (await surfaces(throwing))({})).toEqual([200, 500, 500])
  })

  test("the app's own function is told which surface asks", async () => {
    const only = (wanted: string) => Authentication.layer((_, surface) => (surface === wanted ? { id: "ada" } : null))
    expect(await (await surfaces(only("mcp")))({})).toEqual(mcpAlone)
    expect(await (await surfaces(only("http")))({})).toEqual(notMcp)
  })

  test("with an issuer, 401 leads to metadata that the official client reads", async () => {
    const { as, url } = await start(shop({}, withIssuer))
    expect((await as().send(initialize)).headers.get("www-authenticate")).toBe(
      `Bearer resource_metadata="${url}/.well-known/oauth-protected-resource/mcp"`
    )
    expect(await discoverOAuthProtectedResourceMetadata(`${url}/mcp`)).toMatchObject({
      resource: `${url}/mcp`,
      authorization_servers: [issuer]
    })
  })

  test("the official client asks the issuer for the scopes that the server advertises", async () => {
    const provider = await start(
      HttpRouter.add("GET", "/.well-known/oauth-authorization-server", () =>
        HttpServerResponse.json({
          issuer: provider.url,
          authorization_endpoint: `${provider.url}/authorize`,
          token_endpoint: `${provider.url}/token`,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"]
        })
      )
    )
    const scopes = ["https://shop.example.com/mcp/use", "offline_access"]
    const { url } = await start(
      shop(
        { scopes },
        Authentication.layer(() => undefined, { issuer: provider.url })
      )
    )
    const sentTo = []
    const authProvider = {
      redirectUrl: "http://127.0.0.1/callback",
      clientMetadata: { redirect_uris: ["http://127.0.0.1/callback"] },
      clientInformation: () => ({ client_id: "client" }),
      tokens: () => undefined,
      saveCodeVerifier: () => {},
      redirectToAuthorization: (address) => void sentTo.push(address)
    }
    const transport = new StreamableHTTPClientTransport(new URL("/mcp", url), { authProvider })
    await expect(transport.send(initialize)).rejects.toThrow("Unauthorized")
    expect(sentTo[0].searchParams.get("scope")).toBe(scopes.join(" "))
    expect((await discoverOAuthProtectedResourceMetadata(`${url}/mcp`)).scopes_supported).toEqual(scopes)
  })

  test("scopes that cannot be advertised are refused at the start, with the cure", async () => {
    await expect(start(shop({ scopes: ["read write"] }, withIssuer))).rejects.toThrow("each scope by itself")
    await expect(start(shop({ scopes: ["read"] }))).rejects.toThrow("its issuer")
  })

  test("the metadata follows a router's prefix", async () => {
    const prefixed = Layer.effect(
      HttpRouter.HttpRouter,
      HttpRouter.HttpRouter.useSync((router) => router.prefixed("/api"))
    )
    const { as, url } = await start(Layer.provide(shop({}, withIssuer), prefixed), "/api/mcp")
    const [, address] = (await as().send(initialize)).headers.get("www-authenticate")!.split('"')
    expect(address).toBe(`${url}/api/.well-known/oauth-protected-resource/mcp`)
    expect((await (await fetch(address)).json()).resource).toBe(`${url}/api/mcp`)
  })

  test("behind a proxy, the metadata names the public URL", async () => {
    const { as, url } = await start(shop({ publicUrl: "https://shop.example.com/mcp" }, withIssuer))
    expect((await as().send(initialize)).headers.get("www-authenticate")).toBe(
      'Bearer resource_metadata="https://shop.example.com/.well-known/oauth-protected-resource/mcp"'
    )
    const metadata = await fetch(`${url}/.well-known/oauth-protected-resource/mcp`)
    expect((await metadata.json()).resource).toBe("https://shop.example.com/mcp")
  })

  test("a principal that the app was built with never stands in for the request's", async () => {
    const { open } = await start(Layer.provide(shop(), Principal.layer({ id: "root" })))
    expect((await (await open("ada")).result(toolCall("who_am_i"))).structuredContent.id).toBe("ada")
  })
})

describe("origins", () => {
  test("only the server's own pages and those allowed may call", async () => {
    const { as, url } = await start(shop({ allowedOrigins: ["https://app.example.com/"] }))
    const origins = [url, "https://app.example.com", "https://other.example.com", "http://127.0.0.1:1", "null"]
    const statuses = await Promise.all(origins.map((origin) => as("ada").status(initialize, { origin })))
    expect(statuses).toEqual([200, 200, 403, 403, 403])
  })

  test("a foreign name for this machine is foreign, and a fetch handler serves the rest", async () => {
    const { handler, dispose } = HttpRouter.toWebHandler(shop(), { disableLogger: true })
    onTestFinished(dispose)
    const headers = {
      accept,
      "content-type": "application/json",
      authorization: `Bearer ${await tokenOf("ada", { aud: "mcp" })}`
    }
    const post = (body, more) =>
      handler(
        new Request("http://other.example.com/mcp", {
          method: "POST",
          body: JSON.stringify(body),
          headers: { ...headers, host: "other.example.com", ...more }
        })
      )
    expect((await post(initialize, { origin: "http://other.example.com" })).status).toBe(403)
    const session = (await post(initialize, {})).headers.get("mcp-session-id")
    const { result } = await (await post(toolCall("who_am_i"), { "mcp-session-id": session })).json()
    expect(result.structuredContent.id).toBe("ada")
  })
})

describe("sessions", () => {
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } }

  test.each([
    ["another principal", "bob", {}],
    ["the same id in another tenant", "ada", { tenantId: "rival" }]
  ])("%s cannot use, cancel in or end a session", async (_, sub, claims) => {
    const { as, open } = await start()
    const ada = await open("ada")
    const { job, response } = await waiting(ada)
    const stranger = as(sub, claims, ada.session)
    const unknown = await (await as(sub, claims, "no-such-session").send(ping)).json()
    for (const [body, method] of [[ping], [cancel], [undefined, "GET"], [undefined, "DELETE"]]) {
      const refusal = await stranger.send(body, {}, method)
      expect([refusal.status, await refusal.json()]).toEqual([404, unknown])
    }
    expect(await (await open(sub, claims)).status(cancel)).toBe(202)
    expect(await ada.stateOf(job)).toBe("waiting")
    await ada.result(toolCall("release", { job }, 2))
    expect(await response.text()).toContain('"structuredContent":{"by":"ada"}')
  })

  test("ending a session stops its calls", async () => {
    const { open } = await start()
    const [first, second] = [await open("ada"), await open("ada")]
    const { job, response } = await waiting(first)
    expect(await first.status(undefined, {}, "DELETE")).toBe(204)
    await response.text()
    expect([await first.status(ping), await second.stateOf(job)]).toEqual([404, "interrupted"])
  })

  test("past the limit, a principal's flood ends only its own idle sessions", async () => {
    const { open } = await start(shop({ maxSessions: 4 }))
    const [ada, busy] = [await open("ada"), await open("bob")]
    const { job, response } = await waiting(busy)
    const flood = []
    for (let count = 0; count < 20; count++) flood.push(await open("bob"))
    expect(await Promise.all(flood.map((bob) => bob.status(ping)))).toEqual([...Array(18).fill(404), 200, 200])
    expect([await ada.status(ping), await busy.stateOf(job)]).toEqual([200, "waiting"])
    await response.body!.cancel()
  })

  test("past the limit, a newcomer takes the place of the least recently used", async () => {
    const { open } = await start(shop({ maxSessions: 2 }))
    const [ada, bob] = [await open("ada"), await open("bob")]
    await ada.status(ping)
    const eve = await open("eve")
    expect(await Promise.all([ada, bob, eve].map((user) => user.status(ping)))).toEqual([200, 404, 200])
  })
})

describe("bad requests", () => {
  test.each([
    ["malformed JSON", "{nope", 400, "The body is not JSON."],
    ["bytes that are not UTF-8", new Uint8Array([0x22, 0xff, 0x22]), 400, "The body is not UTF-8."],
    ["a batch", JSON.stringify([ping]), 400, "Expected an object."],
    ["bare nesting", nested(200_000), 400, "Expected an object."],
    [
      "deep metadata",
      `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":${nested(200_000)}}}}`,
      400,
      "32 levels deep"
    ],
    ["wide metadata", toolCall("who_am_i", {}, 1, { a: Array(5000).fill(0) }), 400, "2000 values"],
    ["a body past 1 MiB", withArguments(`{"id":"${"x".repeat(1 << 20)}"}`), 413, "The body is over 1048576 bytes."]
  ])("%s is refused, and the session goes on", async (_, body, status, message) => {
    const ada = await (await start()).open("ada")
    const response = await ada.send(body)
    expect([response.status, (await response.json()).error.message]).toEqual([status, expect.stringContaining(message)])
    expect(await ada.status(ping)).toBe(200)
  })

  test("arguments are refused alike however deep they go past the limit", async () => {
    const ada = await (await start()).open("ada")
    const issues = async (depth) => errorOf(await ada.result(withArguments(`{"id":${nested(depth)}}`))).issues
    expect((await issues(31))[0].code).not.toBe("too_deep")
    expect(await issues(32)).toMatchObject([{ code: "too_deep" }])
    expect(await issues(500_000)).toEqual(await issues(32))
  })

  test("arguments sent as null or as JSON text are read as on every other surface", async () => {
    const ada = await (await start()).open("ada")
    expect((await ada.result(toolCall("who_am_i", null))).structuredContent.id).toBe("ada")
    expect((await ada.result(toolCall("get_order", '{"id":1}'))).structuredContent.id).toBe(1)
  })

  test("a number too large to hold does not pass as null", async () => {
    const ada = await (await start()).open("ada")
    const result = await ada.result(JSON.stringify(toolCall("report", { steps: [7] })).replace("[7]", "[1e999]"))
    expect(errorOf(result).issues).toMatchObject([{ path: ["steps", 0] }])
  })

  test("arguments that are no object, or hold too many items, get dispatch's refusal", async () => {
    const ada = await (await start()).open("ada")
    const codeOf = async (args) => errorOf(await ada.result(toolCall("report", args))).issues[0].code
    expect([await codeOf([1]), await codeOf({ steps: Array(300_000).fill([]) })]).toEqual([
      "invalid_type",
      "too_many_items"
    ])
  })

  test("the app's own limits hold", async () => {
    const ada = await (await start(Layer.provide(shop(), ArgumentLimits.layer({ maxBytes: 500 })))).open("ada")
    expect(await ada.status(toolCall("get_order", { id: "x".repeat(500) }))).toBe(413)
  })
})

test("with a store, approval_required names an approval, which lets the same call pass once", async () => {
  const { open, url } = await start(
    Layer.mergeAll(shop(), Layer.provide(RunsApi.layer([]), [bearer, services])).pipe(
      Layer.provide(AgentStore.layerMemory)
    )
  )
  const ada = await open("ada")
  const { code, approvalId } = errorOf(await ada.result(toolCall("refund")))
  expect([code, typeof approvalId]).toEqual(["approval_required", "string"])
  const decision = await fetch(`${url}/approvals/${approvalId}`, {
    method: "POST",
    headers: { authorization: `Bearer ${await tokenOf("sam", { role: "staff" })}` },
    body: JSON.stringify({ approve: true })
  })
  expect(decision.status).toBe(200)
  expect((await ada.result(toolCall("refund"))).structuredContent).toEqual({})
  expect(errorOf(await ada.result(toolCall("refund"))).code).toBe("approval_required")
})

test("calls of one session stream side by side", async () => {
  const ada = await (await start()).open("ada")
  const jobs = [1, 2, 3].map((id) => ({ id, job: crypto.randomUUID() }))
  const responses = await Promise.all(
    jobs.map(({ id, job }) => ada.send(toolCall("wait", { job }, id, { progressToken: id })))
  )
  for (const { job } of jobs) await ada.result(toolCall("release", { job }, 4))
  const streams = await Promise.all(responses.map(allEvents))
  expect(streams.map((events) => events.map(({ data }) => data.id ?? data.params.progressToken))).toEqual(
    jobs.map(({ id }) => [id, id])
  )
})

test("two endpoints of one app keep their tools apart", async () => {
  const only = (name) => shop({ path: `/${name}`, isListed: (served) => served.name === name })
  const { open } = await start(Layer.mergeAll(only("audit"), only("crash")), "/crash")
  const { tools } = await (await open("ada")).result({ jsonrpc: "2.0", id: 1, method: "tools/list" })
  expect(tools.map(({ name }) => name)).toEqual(["crash"])
})

test.each([
  [{ maxSessions: 0 }, "maxSessions must be an integer of at least 1."],
  [{ allowedOrigins: ["localhost:5173"] }, 'allowedOrigins has "localhost:5173", which is no web address']
])("the option %j is refused at start", async (options, message) => {
  await expect(Effect.runPromise(Effect.scoped(HttpRouter.toHttpEffect(shop(options))))).rejects.toThrow(message)
})
