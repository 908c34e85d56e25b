// The network between a window and the server, which a test can make fail.
import { type IncomingMessage, request as send, type ServerResponse } from "node:http"
import type { Page } from "playwright-core"
import { expect } from "vitest"
import { listen } from "../../../models/test/vendors.ts"

/** A request that has reached the server. */
interface Exchange {
  /** Such as `POST /specs/refund`, with any query. */
  readonly line: string
  readonly headers: IncomingMessage["headers"]
  readonly response: ServerResponse
  /** The server's answer, once it is flowing to the window. */
  answer?: IncomingMessage
}

interface Trap {
  readonly pattern: RegExp
  readonly spring: (exchange: Exchange, pass: () => void) => void
}

interface Link {
  readonly exchanges: Array<Exchange>
  readonly traps: Array<Trap>
}

const links = new Map<unknown, Link>()

/** Puts a window's requests under the control of the functions here. */
export const connect = (page: Page): Promise<void> => {
  const [id, link] = [crypto.randomUUID(), { exchanges: [], traps: [] }]
  links.set(id, link).set(page, link)
  return page.setExtraHTTPHeaders({ "x-window": id })
}

/** Passes requests on to `target` until the scope closes, and gives its own origin. */
export const proxy = (target: string) =>
  listen((incoming, response) => {
    const { headers, method, url } = incoming
    const { exchanges, traps } = links.get(headers["x-window"]) ?? { exchanges: [], traps: [] }
    const exchange: Exchange = { line: `${method} ${url}`, headers, response }
    exchanges.push(exchange)
    const index = traps.findIndex(({ pattern }) => pattern.test(exchange.line))
    const [trap] = index < 0 ? [] : traps.splice(index, 1)
    const outgoing = send(target + url, { method, headers, agent: false }, (answer) => {
      const pass = () => {
        response.writeHead(answer.statusCode!, answer.headers).flushHeaders()
        exchange.answer = answer.on("error", () => response.destroy())
        answer.pipe(response)
      }
      if (trap) trap.spring(exchange, pass)
      else pass()
    })
    incoming.pipe(outgoing.on("error", () => response.destroy()))
    response.on("close", () => outgoing.destroy())
  })

/**
 * The server handles the window's next request that matches, such as `/^POST \/specs\/refund/`, and the window never
 * hears. Call it before the click. It settles once the answer is lost.
 */
export const loseAnswer = (page: Page, pattern: RegExp): Promise<void> =>
  new Promise((lost) =>
    links.get(page)!.traps.push({
      pattern,
      // Chromium would send the request again by itself if the socket closed without a byte.
      spring: ({ response }) => response.socket!.end("This is not HTTP.", lost)
    })
  )

/** As {@link loseAnswer}, but the answer is only late. Once the server has answered, it gives the function that lets it go. */
export const holdAnswer = (page: Page, pattern: RegExp): Promise<() => void> =>
  new Promise((held) => links.get(page)!.traps.push({ pattern, spring: (_, pass) => held(pass) }))

/** The window's requests so far that match. */
export const requests = (page: Page, pattern: RegExp): ReadonlyArray<Exchange> =>
  links.get(page)!.exchanges.filter(({ line }) => pattern.test(line))

const openStreams = async (page: Page, pattern: RegExp) => {
  const open = () =>
    requests(page, pattern).filter(
      ({ answer, response }) => answer?.headers["content-type"]?.includes("event-stream") && !response.closed
    )
  await expect.poll(() => open().length, { message: "an open event stream" }).toBeGreaterThan(0)
  return open()
}

/** Waits until the window has an event stream open, and breaks its connection. */
export const cutStream = async (page: Page, pattern = /./): Promise<void> => {
  for (const { response } of await openStreams(page, pattern)) response.destroy()
}

/** Waits until the window has an event stream open, and lets nothing more through it, with no error and no end. */
export const stallStream = async (page: Page, pattern = /./): Promise<void> => {
  for (const { answer } of await openStreams(page, pattern)) answer!.unpipe().resume()
}
