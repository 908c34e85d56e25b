import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import { toURL } from "effect/http/HttpServerRequest"
import * as Option from "effect/Option"

/** Where an MCP endpoint is, as its clients see it. */
export interface Address {
  /** The route of its protected-resource metadata (RFC 9728). */
  readonly metadataPath: `/${string}`
  readonly resource: (request: HttpServerRequest) => string
  /** The `WWW-Authenticate` header that leads to the metadata. */
  readonly challenge: (request: HttpServerRequest) => string
  /** Whether a page of this origin is the server's own. */
  readonly isOwn: (origin: string, request: HttpServerRequest) => boolean
}

const loopback = ["localhost", "127.0.0.1", "[::1]"]

const urlOf = (request: HttpServerRequest, url: string) =>
  Option.getOrElse(toURL(request.modify({ url })), () => new URL("http://localhost"))

const before = (pathname: string, end: string) => (pathname.endsWith(end) ? pathname.slice(0, -end.length) : "")

export const makeAddress = (path: `/${string}`, publicUrl: URL | undefined): Address => {
  const metadataPath = `/.well-known/oauth-protected-resource${path}` as const

  // The origin, with the prefix that the app mounted its router under.
  const base = (request: HttpServerRequest, route: string) => {
    const { origin, pathname } = publicUrl ?? urlOf(request, request.originalUrl)
    return origin + before(pathname, publicUrl ? path : route)
  }

  return {
    metadataPath,
    resource: (request) => publicUrl?.href ?? base(request, metadataPath) + path,
    // A URL's host may hold a quote.
    challenge: (request) => `Bearer resource_metadata="${(base(request, path) + metadataPath).replaceAll('"', "%22")}"`,
    isOwn: (origin, request) => {
      const asked = urlOf(request, request.originalUrl)
      // Any other name may be a stranger's that was pointed at this machine.
      return origin === publicUrl?.origin || (origin === asked.origin && loopback.includes(asked.hostname))
    }
  }
}
