import * as Net from "node:net"
import { Duplex } from "node:stream"

/** How long a line may carry nothing before the server is asked about it. */
export const patienceMillis = 5000

/** Where a `postgres://` URL leads. The driver reads it alike, but keeps that to itself. */
export const addressOf = (url: string): Net.NetConnectOpts => {
  const { hostname, port: authorityPort, searchParams } = new URL(url)
  const host = searchParams.get("host") ?? (decodeURIComponent(hostname.replace(/^\[|\]$/g, "")) || "localhost")
  const port = Number(searchParams.get("port") ?? (authorityPort || 5432))
  return host.startsWith("/")
    ? { path: `${host}/.s.PGSQL.${port}` }
    : { host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 }
}

/** A socket to PostgreSQL that notes when it last spoke and heard. It reads nothing, so TLS can run over it. */
export class Line extends Duplex {
  /** Its `application_name`, by which the server knows it. */
  readonly name: string
  sentAt: number = performance.now()
  heardAt: number = -Infinity
  /** When it was found to have carried nothing for `patienceMillis`. Any traffic clears it. */
  quietSince: number | undefined
  readonly #socket: Net.Socket

  constructor(url: string, name: string) {
    super({ allowHalfOpen: false })
    this.name = name
    this.#socket = Net.connect(addressOf(url))
      .on("data", (chunk) => {
        this.heardAt = performance.now()
        this.quietSince = undefined
        if (!this.push(chunk)) this.#socket.pause()
      })
      .on("end", () => {
        this.push(null)
        // So that it closes though nobody reads it, as a socket does.
        this.read(0)
      })
      .on("error", (error) => this.destroy(error))
      // Node counts a long write's progress as traffic.
      .setTimeout(patienceMillis)
      .on("timeout", () => (this.quietSince ??= performance.now()))
  }

  /** Whether the last word was ours. */
  get isWaiting(): boolean {
    return this.sentAt > this.heardAt && !this.writableEnded
  }

  override _read(): void {
    this.#socket.resume()
  }

  override _write(chunk: Uint8Array, _: unknown, done: (error?: Error | null) => void): void {
    this.sentAt = performance.now()
    this.quietSince = undefined
    this.#socket.write(chunk, done)
  }

  override _final(done: () => void): void {
    this.#socket.end(done)
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy()
    done(error)
  }
}
