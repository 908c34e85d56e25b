import type { IncomingMessage, ServerResponse } from "node:http"
import { pipeline } from "node:stream/promises"
import type { Embedding, Fetch } from "#http"

/** Node's request, with what Express and its like add to it. */
export interface NodeRequest extends IncomingMessage {
  readonly originalUrl?: string | undefined
  readonly baseUrl?: string | undefined
  readonly ip?: string | undefined
  readonly body?: unknown
}

/** What the app says of every request. */
type Given = Pick<Embedding, "principal"> & { readonly basePath: string | undefined }

const refuse = (status: number, code: string, message: string) =>
  Response.json({ error: { code, message } }, { status })

// JSON has no word for a number that overflowed, and would write a null.
const keepOverflow = (_: string, value: unknown) => (value === Infinity || value === -Infinity ? String(value) : value)

/** What a body parser has left of a body, if that is enough to go by. */
const leftOf = ({ body, headers }: NodeRequest): Uint8Array | string | undefined => {
  if (body instanceof Uint8Array || typeof body === "string") return body
  return /\bjson\b/i.test(headers["content-type"] ?? "") ? JSON.stringify(body, keepOverflow) : undefined
}

const urlOf = ({ originalUrl, url = "/", headers, socket }: NodeRequest): URL => {
  const target = originalUrl ?? url
  if (!target.startsWith("/")) return new URL(target)
  const asked = new URL(`${"encrypted" in socket ? "https" : "http"}://localhost${target}`)
  asked.host = String(headers[":authority"] ?? headers.host ?? "localhost")
  return asked
}

const answer = async (fetch: Fetch, from: NodeRequest, given: Given, signal: AbortSignal) => {
  const { method = "GET", readableEnded: wasRead } = from
  const headers = new Headers(
    Object.entries(from.headers).flatMap(([name, value]) => (name.startsWith(":") ? [] : [[name, String(value)]]))
  )
  const hasBody = method !== "GET" && method !== "HEAD" && (!wasRead || from.readableDidRead)
  // Node's own iterator would hang up on a body that is too large, before the client is told so.
  const body = !hasBody ? null : wasRead ? leftOf(from) : from.iterator({ destroyOnReturn: false })
  if (body === undefined) {
    const message = "The server's body parser took this body. Send JSON with Content-Type: application/json."
    return refuse(415, "unsupported_media_type", message)
  }
  if (wasRead) for (const name of ["content-length", "content-encoding"]) headers.delete(name)

  let request: Request
  try {
    request = new Request(urlOf(from), { method, headers, body, signal, duplex: "half" })
  } catch {
    return refuse(400, "invalid_arguments", "The request's method or address cannot be served.")
  }
  return fetch(request, {
    basePath: given.basePath ?? from.baseUrl ?? "",
    principal: given.principal,
    ipAddress: from.ip ?? from.socket.remoteAddress,
    wasParsed: typeof body === "string"
  })
}

/** A fetch handler as a listener for Node's servers. Without a base path, it stands where Express has mounted it. */
export const toListener =
  (fetch: Fetch, given: Given) =>
  (request: NodeRequest, response: ServerResponse): void => {
    const left = new AbortController()
    response.once("close", () => response.writableEnded || left.abort())
    // What was not read of a body stands in the way of the connection's next request.
    response.once("finish", () => request.removeAllListeners("readable").resume())
    answer(fetch, request, given, left.signal)
      .then(async ({ status, headers, body }) => {
        response.writeHead(status, Object.fromEntries(headers))
        await pipeline(body ?? [], response)
      })
      .catch(() => response.destroy())
  }
