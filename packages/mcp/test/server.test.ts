import { specInputSchema, specOutputSchema } from "effect-spec-agents"
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest"
import { specs } from "./serverApp.ts"
import { buildStdioServer, clients, connect, errorOf, listen } from "./serverClients.ts"

const stdioServer = await buildStdioServer()
const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 10 })

let server
beforeAll(async () => void (server = await listen()))
afterAll(() => server.close())

const cases = ["HTTP", "stdio"].flatMap((transport) => clients.map((kind) => ({ ...kind, transport })))

describe.each(cases)("@modelcontextprotocol/$label over $transport in $revision", (kind) => {
  let ada, tools
  beforeAll(async () => {
    ada = await connect(kind, kind.transport === "HTTP" ? server.url : stdioServer)
    // From here on, the client checks each result against its tool's output schema.
    tools = Object.fromEntries((await ada.tools()).map((tool) => [tool.name, tool]))
  })
  afterAll(() => ada.client.close())

  test("the server speaks the client's revision and introduces itself", () => {
    expect(ada.revision).toBe(kind.revision)
    expect(ada.client.getServerVersion()).toMatchObject({ name: "shop", version: "1.2.3" })
    expect(ada.client.getInstructions()).toBe("Look an order up before you cancel it.")
  })

  test("the principal's tools are listed with both schemas", () => {
    const listed = specs.specs.filter(({ definition }) => definition.name !== "audit")
    expect(Object.keys(tools)).toEqual(listed.map(({ definition }) => definition.name))
    for (const spec of listed) {
      const { description, inputSchema, outputSchema } = tools[spec.definition.name]
      expect([description, inputSchema, outputSchema]).toEqual([
        spec.definition.description,
        specInputSchema(spec),
        specOutputSchema(spec, "agent")
      ])
    }
  })

  test("what a front end shows is in _meta, and not in the schema that a client hands to its model", () => {
    expect(tools.cancel_order._meta).toMatchObject({ "x-destructive": true, "x-summary": "Cancel order" })
    expect(tools.get_order._meta).toEqual({ "x-destructive": false })
    expect(JSON.stringify(tools.cancel_order.inputSchema)).not.toContain('"x-')
  })

  test("every annotation is stated", () => {
    const hints = (title, readOnlyHint, destructiveHint, idempotentHint) => ({
      title,
      readOnlyHint,
      destructiveHint,
      idempotentHint,
      openWorldHint: false
    })
    expect(tools.get_order.annotations).toEqual(hints("get_order", true, false, true))
    expect(tools.cancel_order.annotations).toEqual(hints("Cancel order", false, true, false))
    expect(tools.who_am_i.annotations).toEqual(hints("who_am_i", false, false, true))
  })

  test("a result is the agent audience's, as structure and as text", async () => {
    const result = await ada.call("get_order", { id: 1 })
    expect(result.structuredContent).toEqual({ id: 1, status: "open" })
    expect(result.content).toEqual([{ type: "text", text: '{"id":1,"status":"open"}' }])
    expect(result.isError).toBeFalsy()
  })

  test("a spec learns who calls, and how", async () => {
    expect((await ada.call("who_am_i")).structuredContent).toEqual({
      id: "ada",
      transport: "mcp",
      ...(kind.transport === "HTTP" && { ipAddress: "127.0.0.1" })
    })
  })

  test.each([
    ["invalid_arguments", "get_order", { id: "one" }],
    ["not_permitted", "get_order", { id: 2 }],
    ["not_found", "get_order", { id: 9 }],
    ["shipped", "cancel_order", { id: 3 }],
    ["approval_required", "refund", {}]
  ])("%s from %s is an error result with text only", async (code, name, args) => {
    const result = await ada.call(name, args)
    expect([result.isError, result.structuredContent, errorOf(result).code]).toEqual([true, undefined, code])
  })

  test.each(["get_ordre", "audit"])("%s, which is unknown or not listed, is error -32602", async (name) => {
    await expect(ada.call(name)).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining(name)
    })
  })

  test("a defect tells the client nothing", async () => {
    expect(errorOf(await ada.call("crash"))).toEqual({ code: "internal", message: "Something went wrong." })
  })

  test("progress arrives while the call is under way", async () => {
    const [job, onprogress] = [crypto.randomUUID(), vi.fn()]
    const result = ada.call("wait", { job }, { onprogress })
    await eventually(() => onprogress.mock.calls).toEqual([[{ message: "ada", progress: 1, total: 2 }]])
    await ada.call("release", { job })
    expect((await result).structuredContent).toEqual({ by: "ada" })
  })

  test("cancelling a call interrupts its spec", async () => {
    const [job, controller] = [crypto.randomUUID(), new AbortController()]
    const result = ada.call("wait", { job }, { signal: controller.signal }).catch(() => "cancelled")
    await eventually(() => ada.stateOf(job)).toBe("waiting")
    controller.abort()
    await eventually(() => ada.stateOf(job)).toBe("interrupted")
    expect(await result).toBe("cancelled")
  })
})

describe.each(clients)("two principals on one endpoint, in $revision", (kind) => {
  test("neither sees the other's tools, results or progress", async () => {
    // Both clients count their requests from the same number, so their ids and progress tokens collide.
    const users = await Promise.all(
      ["ada", "bob"].map(async (id) => ({ id, heard: [], strays: [], ...(await connect(kind, server.url, id)) }))
    )
    for (const { client, strays } of users) client.onerror = (error) => strays.push(error.message)
    const turns = Array.from({ length: 10 }, () => users)
      .flat()
      .map((user) => {
        const job = crypto.randomUUID()
        const result = user.call("wait", { job }, { onprogress: ({ message }) => user.heard.push(message) })
        return { user, job, result, tools: user.tools() }
      })
    await eventually(() => users.map(({ heard }) => heard.length)).toEqual([10, 10])
    for (const { user, job, result, tools } of turns.reverse()) {
      await user.call("release", { job })
      expect((await result).structuredContent).toEqual({ by: user.id })
      expect((await tools).some(({ name }) => name === "audit")).toBe(user.id === "bob")
    }
    for (const { id, heard, strays, client } of users) {
      expect([heard, strays]).toEqual([Array(10).fill(id), []])
      await client.close()
    }
  })
})
