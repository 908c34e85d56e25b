import { Effect, Layer } from "effect"
import { Conflict, Permission, Progress, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Authentication, McpApi } from "effect-spec-agents/http"
import { execFile } from "node:child_process"
import { createRequire } from "node:module"
import { promisify } from "node:util"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { listen } from "./serverClients.ts"

const suite = createRequire(import.meta.url).resolve("@modelcontextprotocol/conformance/dist/index.js")

const fixture = (name, body) =>
  ServiceSpec()(name, { description: "A tool that the conformance suite asks for." })
    .permissions(Permission.SignedIn)
    .service(() => body)

const specs = SpecRegistry.make(
  fixture("test_simple_text", Effect.void),
  fixture("test_error_handling", Effect.fail(new Conflict())),
  // The suite prescribes these pauses.
  fixture(
    "test_tool_with_progress",
    Effect.forEach([0, 50, 100], (progress) =>
      Effect.andThen(Progress.report({ progress, total: 100 }), Effect.sleep(50))
    )
  )
)

// The suite sends no token.
const routes = McpApi.layer(specs).pipe(
  Layer.provide([Layer.provide(specs.layer, Transactor.layerNone), Authentication.layer(() => ({ id: "suite" }))])
)

// docs/serve/mcp.md says why each of the other scenarios does not apply.
const scenarios = [
  "server-initialize",
  "ping",
  "logging-set-level",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-error",
  "tools-call-with-progress",
  "dns-rebinding-protection"
]

// The suite imports `fs.globSync`, so it cannot start before Node 22.
describe.skipIf(Number.parseInt(process.versions.node) < 22)("the MCP conformance suite", () => {
  let server
  beforeAll(async () => void (server = await listen(routes)))
  afterAll(() => server.close())

  test.each(scenarios)("%s passes", async (scenario) => {
    const args = [suite, "server", "--url", `${server.url}/mcp`, "--scenario", scenario]
    const { stdout } = await promisify(execFile)(process.execPath, args)
    expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/)
  })
})
