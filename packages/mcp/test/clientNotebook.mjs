// A notebook server made with the official SDK. Run as a program, it serves stdio.
import { appendFileSync, existsSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { z } from "zod"

const text = (text) => ({ content: [{ type: "text", text }] })
const reads = { annotations: { readOnlyHint: true } }

/** `record` hears each write and cancellation, and `crash` breaks the connection. */
export const notebook = ({ record, crash, user }) => {
  const server = new McpServer({ name: "notebook", version: "1" })
  const tool = (name, config, handler) => server.registerTool(name, { description: name, ...config }, handler)
  const note = { inputSchema: { text: z.string(), stars: z.number().int().max(5).optional() } }

  tool("add", { ...note, title: "Add a note" }, (args) => (record(`add ${JSON.stringify(args)}`), text("Added.")))
  tool("count", { ...reads, outputSchema: { notes: z.number() } }, () => ({
    ...text('{"notes":2}'),
    structuredContent: { notes: 2 }
  }))
  tool("find.all", reads, () => text("Milk"))
  tool("refuse", reads, () => ({ ...text("No such note."), isError: true }))
  tool("scan", reads, () => ({
    content: [
      { type: "text", text: "Page 1" },
      { type: "image", mimeType: "image/png", data: "AAAA" },
      { type: "resource", resource: { uri: "note://1", text: "Milk" } },
      { type: "resource_link", uri: "note://2", name: "Eggs" }
    ]
  }))
  tool("index", reads, async ({ _meta, sendNotification }) => {
    for (const progress of [1, 2]) {
      const params = { progressToken: _meta.progressToken, progress, total: 2, message: "Indexing" }
      await sendNotification({ method: "notifications/progress", params })
    }
    return text("Indexed.")
  })
  tool("stall", {}, async ({ _meta, sendNotification, signal }) => {
    signal.addEventListener("abort", () => record("cancelled"))
    await sendNotification({ method: "notifications/progress", params: { ..._meta, progress: 0 } })
    return new Promise(() => {})
  })
  tool("crash", { annotations: { idempotentHint: true } }, () => (record("crash"), crash(), new Promise(() => {})))
  tool("grow", reads, async ({ sendNotification }) => {
    tool("grown", reads, () => text(""))
    await sendNotification({ method: "notifications/tools/list_changed" })
    return text("")
  })
  tool("about", reads, () => ({ content: [], structuredContent: { user, pid: process.pid, env: process.env } }))
  if (user) tool(`only_${user}`, reads, () => text(user))
  return server
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { LOG, BROKEN } = process.env
  if (BROKEN && existsSync(BROKEN)) {
    console.error("The notebook is locked.")
    process.exit(1)
  }
  // As many servers do, it prints a banner and does not end with its input.
  console.log("Notebook is starting")
  if (process.argv[2] === "linger") setInterval(() => {}, 1000)
  const record = (entry) => appendFileSync(LOG, `${entry}\n`)
  await notebook({ record, crash: () => process.exit(1) }).connect(new StdioServerTransport())
}
