import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"

export interface Question {
  /** The first segment of the base URL's path, by which a caller says who it is. */
  readonly caller: string
  readonly prompt: string
  /** The text of every message. */
  readonly said: ReadonlyArray<string>
  readonly results: ReadonlyArray<string>
  /** Whether the caller has hung up. */
  readonly isGone: () => boolean
}

export type Piece = string | { readonly tool: string; readonly arguments: object }

type Body = { readonly messages: ReadonlyArray<{ readonly role: string; readonly content: string }> }

const toDelta = (piece: Piece) => {
  if (typeof piece === "string") return { content: piece }
  const call = { name: piece.tool, arguments: JSON.stringify(piece.arguments) }
  return { tool_calls: [{ index: 0, id: crypto.randomUUID(), type: "function", function: call }] }
}

/** A scripted model, not a real one, that streams Chat Completions on loopback. It gives a caller's environment. */
export const serveScript = async (
  script: (question: Question) => AsyncIterable<Piece>
): Promise<(caller: string) => Record<string, string>> => {
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const body = (await json(request).catch(() => undefined)) as Body | undefined
    if (!body) return
    const by = (role: string) => body.messages.filter((sent) => sent.role === role).map(({ content }) => content)
    const send = (data: object) => response.write(`data: ${JSON.stringify(data)}\n\n`)
    const isGone = () => response.destroyed
    const question = {
      caller: request.url!.split("/")[1]!,
      prompt: by("user")[0]!,
      said: body.messages.map(({ content }) => content),
      results: by("tool"),
      isGone
    }

    response.writeHead(200, { "content-type": "text/event-stream" })
    let finish_reason = "stop"
    for await (const piece of script(question)) {
      if (isGone()) return
      if (typeof piece !== "string") finish_reason = "tool_calls"
      if (!send({ choices: [{ delta: toDelta(piece) }] })) await new Promise(setImmediate)
    }
    send({ choices: [{ delta: {}, finish_reason }], usage: { prompt_tokens: 1, completion_tokens: 1 } })
    response.end("data: [DONE]\n\n")
  })
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening")
  const { port } = server.address() as AddressInfo
  return (caller) => ({
    MODEL: "openai-compatible:scripted",
    OPENAI_COMPATIBLE_BASE_URL: `http://127.0.0.1:${port}/${caller}/v1`
  })
}
