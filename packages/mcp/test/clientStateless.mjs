// A server of the official SDK that speaks only 2026-07-28. Run as a program, it serves stdio.
import { fileURLToPath } from "node:url"
import { McpServer } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"
import { z } from "zod"

export const stateless = () => {
  const server = new McpServer({ name: "stateless", version: "1" })
  const annotations = { readOnlyHint: true }
  // Over HTTP, the server refuses a call whose header does not repeat this argument.
  const inputSchema = z.object({ shelf: z.string().meta({ "x-mcp-header": "Shelf" }) })

  server.registerTool("list", { annotations, inputSchema, outputSchema: z.array(z.string()) }, ({ shelf }) => ({
    content: [{ type: "text", text: JSON.stringify([shelf]) }],
    structuredContent: [shelf]
  }))
  server.registerTool("index", { annotations }, async ({ mcpReq: { _meta, notify } }) => {
    await notify({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 1 } })
    return { content: [{ type: "text", text: "Indexed." }] }
  })
  server.registerTool("add", {}, () => {
    throw new Error("The shelf is full.")
  })
  return server
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(stateless, { legacy: "reject" })
