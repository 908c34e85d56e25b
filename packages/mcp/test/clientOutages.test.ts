import { rmSync, writeFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { TestClock } from "effect/testing"
import { Agent } from "effect-spec-agents/agent"
import { layerPrincipal } from "effect-spec-agents/testing"
import { host, httpNotebook, listen, stdioNotebook, until } from "./clientServers.ts"

const only = { tools: ["count"] }
const isBack = (names: ReadonlyArray<string>) => names.length > 0

it.live("a server that cannot start, crashes, refuses or hangs costs only its own tools, and the log says why", () =>
  Effect.gen(function* () {
    const [good, closed, crashing] = [yield* httpNotebook, yield* httpNotebook, yield* stdioNotebook]
    const locked = yield* listen((_, response) => void response.writeHead(401).end())
    const { offered, warnings } = yield* host
    yield* closed.stop
    writeFileSync(crashing.settings.env.BROKEN, "")
    const agent = Agent.make("a", {
      mcpServers: {
        missing: { command: `${crashing.settings.env.LOG}-no-such-program` },
        crashing: { ...crashing.settings, ...only },
        hanging: { command: process.execPath, args: ["-e", "process.stdin.resume()"], connectTimeout: 300 },
        closed: closed.settings,
        locked: { url: locked.url },
        good: { ...good.settings, ...only }
      },
      exempt: ["closed__add"]
    })
    expect(yield* offered(agent)).toEqual(["good__count"])
    expect(warnings.toSorted()).toEqual(
      [
        /"closed".*ECONNREFUSED/,
        /"crashing".*is locked/,
        /"hanging".*connectTimeout/,
        /"locked".*401/,
        /"missing".*ENOENT/
      ].map((pattern) => expect.stringMatching(pattern))
    )
    rmSync(crashing.settings.env.BROKEN)
    yield* until(offered(agent), (names) => names.includes("crashing__count"))
  })
)

// The clock stands still here, so a run that waited for the server would never end.
it.effect("only the first run waits for a server that hangs, whoever the user, and the server comes back", () =>
  Effect.gen(function* () {
    const [{ url, state }, { offered, run }] = [yield* httpNotebook, yield* host]
    const agent = Agent.make("a", { mcpServers: { notes: { url, ...only, headers: () => ({}) } } })
    const requested = (count: number) => TestClock.withLive(until(Effect.void, () => state.requests >= count))
    state.hangs = true
    const first = yield* Effect.forkChild(offered(agent))
    yield* requested(1)
    yield* TestClock.adjust("10 seconds")
    expect(yield* Fiber.join(first)).toEqual([])

    yield* TestClock.adjust("1 second")
    yield* requested(2)
    expect(yield* offered(agent)).toEqual([])
    expect((yield* run(Effect.provide(agent.handle("[]"), layerPrincipal({ id: "bob" })))).status).toBe("completed")

    state.hangs = false
    yield* TestClock.adjust("11 seconds")
    expect(yield* TestClock.withLive(until(offered(agent), isBack))).toEqual(["notes__count"])
  })
)

it.live("a server that begins to hang loses its tools after one call, until it answers again", () =>
  Effect.gen(function* () {
    const [{ url, state }, { offered, results }] = [yield* httpNotebook, yield* host]
    const agent = Agent.make("a", { mcpServers: { notes: { url, ...only, callTimeout: 100, connectTimeout: 500 } } })
    yield* until(offered(agent), isBack)
    state.hangs = true
    expect(yield* results(agent, ["notes__count"])).toMatchObject([{ error: { code: "timeout" } }])
    yield* until(offered(agent), (names) => names.length === 0)
    state.hangs = false
    yield* until(offered(agent), isBack)
  })
)

it.live("a write to a server that has stopped is known not to have run", () =>
  Effect.gen(function* () {
    const [server, { offered, results }] = [yield* httpNotebook, yield* host]
    const agent = Agent.make("a", { mcpServers: { notes: server.settings }, exempt: ["notes__add"] })
    yield* offered(agent)
    yield* server.stop
    expect(yield* results(agent, ["notes__add", { text: "Milk" }])).toMatchObject([{ error: { code: "unavailable" } }])
    expect(yield* offered(agent)).toEqual([])
    yield* server.start
    yield* until(offered(agent), isBack)
    expect(server.log()).toEqual([])
  })
)

it.live.each([404, 400])("a call that gets %i for a forgotten session runs once, in a new one", (status) =>
  Effect.gen(function* () {
    const [{ settings, sessions, state, log }, { offered, results }] = [yield* httpNotebook, yield* host]
    const agent = Agent.make("a", { mcpServers: { notes: settings }, exempt: ["notes__add"] })
    yield* offered(agent)
    sessions.clear()
    state.unknownSession = status
    expect(yield* results(agent, ["notes__add", { text: "Milk" }])).toEqual([{ text: "Added." }])
    expect([state.opened, log().length]).toEqual([2, 1])
  })
)

it.live("headers do not follow a redirect to another origin", () =>
  Effect.gen(function* () {
    const [other, { offered }] = [yield* httpNotebook, yield* host]
    const paths: Array<string | undefined> = []
    const { url } = yield* listen((request, response) => {
      paths.push(request.url)
      response.writeHead(307, { location: request.url === "/mcp" ? "/mcp/" : other.url }).end()
    })
    expect(yield* offered(Agent.make("a", { mcpServers: { notes: { url, headers: { "x-key": "k" } } } }))).toEqual([])
    expect([paths.slice(0, 2), other.state.requests]).toEqual([["/mcp", "/mcp/"], 0])
  })
)
