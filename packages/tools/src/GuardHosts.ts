import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import { DeclarationError } from "effect-spec-agents"
import { ToolError, ToolGuardError } from "./ToolError.ts"

export interface AllowedHostsOptions {
  /** `api.example.com`, `*.example.com` or `http://localhost:8080`. HTTPS and its own port, unless written. */
  readonly hosts: ReadonlyArray<string>
  /** Headers by entry of `hosts`. They go to that host alone, wherever a redirect leads. */
  readonly headers?: Readonly<Record<string, Readonly<Record<string, string | Redacted.Redacted<string>>>>> | undefined
}

export interface HostRequest {
  readonly method?: string | undefined
  /** They are dropped once a redirect leaves the first origin, but for `content-type`. */
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly body?: string | undefined
}

/** A set of hosts that no redirect leads out of. */
export interface AllowedHosts {
  /** Reads a URL, and refuses it unless its scheme, host and port are listed. */
  readonly resolve: (url: string) => Effect.Effect<URL, ToolGuardError>
  /** Sends a request and follows up to five redirects, each checked first. The response lasts as long as the Scope. */
  readonly fetch: (url: string, request?: HostRequest) => Effect.Effect<Response, ToolError, Scope>
}

/** The hosts of the sandboxes around this call. A request must suit them all. */
export const Enclosing: Context.Reference<ReadonlyArray<AllowedHosts>> = Context.Reference<ReadonlyArray<AllowedHosts>>(
  "effect-spec-agents/Guard/Enclosing",
  { defaultValue: () => [] }
)

const mostRedirects = 5
const redirects = [301, 302, 303, 307, 308]

/** Parsers disagree on where the host ends if a backslash, a space or a user's name stands near it. */
const plainUrl = /^https?:\/\/[^/?#\\@\s\p{Cc}]+(?:[/?#]\P{Cc}*)?$/iu

const matcherOf = (entry: string): ((url: URL) => boolean) => {
  const [, scheme = "https://", wildcard, rest] = /^(https?:\/\/)?(\*\.)?([^/?#\\@*\s]+)\/?$/i.exec(entry) ?? []
  if (rest === undefined || !URL.canParse(scheme + rest)) {
    const forms = '"api.example.com", "*.example.com" or "http://localhost:8080"'
    throw new DeclarationError("allowedHosts", `"${entry}" is not a host; write it like ${forms}.`)
  }
  const { protocol, hostname, port } = new URL(scheme + rest)
  return (url) =>
    url.protocol === protocol &&
    url.port === port &&
    (wildcard ? url.hostname.endsWith(`.${hostname}`) : url.hostname === hostname)
}

const refuse = (message: string) => new ToolGuardError({ code: "host_not_allowed", message })

/** Fetch's own message may quote a header or the URL, so only the system's code is told. */
const unreachable = (error: unknown) => {
  const code = (error as { cause?: { code?: string } }).cause?.code
  return new ToolError({ code: "request_failed", message: `The request failed${code ? ` with ${code}` : ""}.` })
}

/**
 * The URLs on some hosts. The sandbox and the HTTP tools both ask it.
 *
 * ```ts
 * const partners = Guard.allowedHosts({ hosts: ["api.example.com", "*.example.org"] })
 * ```
 */
export const allowedHosts = ({ hosts, headers = {} }: AllowedHostsOptions): AllowedHosts => {
  if (hosts.length === 0) throw new DeclarationError("allowedHosts", "no host is listed; list at least one.")
  const stray = Object.keys(headers).find((host) => !hosts.includes(host))
  if (stray) throw new DeclarationError("allowedHosts", `headers names "${stray}", which is not in hosts; add it.`)
  const entries = hosts.map((host) => ({ matches: matcherOf(host), headers: headers[host] ?? {} }))

  const resolve = (given: string): Effect.Effect<URL, ToolGuardError> => {
    const text = given.trim()
    if (!plainUrl.test(text) || !URL.canParse(text))
      return Effect.fail(refuse('Expected a URL that begins with "https://" or "http://", without a user name.'))
    const url = new URL(text)
    return entries.some(({ matches }) => matches(url))
      ? Effect.succeed(url)
      : Effect.fail(refuse(`The host is not allowed. Use ${hosts.join(", ")} (HTTPS, unless written).`))
  }

  const headersFor = (url: URL, given: HostRequest["headers"]) => {
    const all = new Headers(given)
    for (const entry of entries.filter(({ matches }) => matches(url))) {
      for (const [name, value] of Object.entries(entry.headers))
        all.set(name, Redacted.isRedacted(value) ? Redacted.value(value) : value)
    }
    return all
  }

  const send = Effect.fnUntraced(function* (address: string, request: HostRequest = {}) {
    const [enclosing, signal] = [yield* Enclosing, yield* Effect.abortSignal]
    const admit = (text: string) => Effect.tap(resolve(text), () => Effect.forEach(enclosing, (it) => it.resolve(text)))
    let url = yield* admit(address)
    let { headers: given = {}, body = null } = request
    let method = request.method?.toUpperCase() ?? "GET"

    for (let hops = 0; ; hops++) {
      const response = yield* Effect.tryPromise({
        try: () => fetch(url, { method, body, headers: headersFor(url, given), redirect: "manual", signal }),
        catch: unreachable
      })
      const { status } = response
      const location = response.headers.get("location")
      if (location === null || !redirects.includes(status)) return response
      yield* Effect.ignore(Effect.tryPromise(async () => response.body?.cancel()))

      const sent = `The request was sent and answered with ${status}`
      if (hops === mostRedirects)
        return yield* new ToolError({ code: "request_failed", message: `${sent}, after ${mostRedirects} redirects.` })
      const next = yield* Effect.mapError(
        admit(URL.canParse(location, url.href) ? new URL(location, url).href : ""),
        () => refuse(`${sent}, a redirect to a host that is not allowed.`)
      )
      if (next.origin !== url.origin)
        given = Object.fromEntries(Object.entries(given).filter(([name]) => /^content-type$/i.test(name)))
      if (status === 303 ? method !== "HEAD" : status < 303 && method === "POST") [method, body] = ["GET", null]
      url = next
    }
  })

  return { resolve, fetch: send }
}
