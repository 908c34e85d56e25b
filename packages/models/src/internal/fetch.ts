import { mendChatStream } from "./chatStream.ts"

/** The SDKs hold an event, or a reply that is not streamed, until it ends. A server may never end it. */
const mostBytes = 64 * 1024 * 1024

const bounded = (): TransformStream<Uint8Array<ArrayBuffer>, Uint8Array<ArrayBuffer>> => {
  let size = 0
  return new TransformStream({
    transform(chunk, controller) {
      size += chunk.length
      if (size > mostBytes) throw new RangeError("The response is larger than 64 MiB.")
      controller.enqueue(chunk)
    }
  })
}

/** What the providers' SDKs send their requests with. */
export const providerFetch: typeof fetch = async (input, init) => {
  const response = await fetch(input, init)
  if (response.body === null) return response
  const body = response.body.pipeThrough(bounded())
  const isChatStream =
    String(input).endsWith("/chat/completions") && response.headers.get("content-type")?.includes("event-stream")
  return new Response(isChatStream ? mendChatStream(body) : body, response)
}
