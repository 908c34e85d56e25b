import { MIMEType } from "node:util"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Guard, Tool, ToolError, Toolset } from "effect-spec-agents/tools"
import { checkMaxBytes, defaultMaxBytes } from "./internal/size.ts"

export interface HttpToolsOptions extends Guard.AllowedHostsOptions {
  /** Adds `http_send`, for POST, PUT, PATCH and DELETE, which is destructive. */
  readonly write?: boolean | undefined
  /** The most that is read of a response, once decompressed: 32,000, unless set. */
  readonly maxBytes?: number | undefined
  /** For a whole call, with its redirects and its body: 30 seconds, unless set. */
  readonly timeout?: Duration.Input | undefined
}

const Reply = Schema.Struct({
  status: Schema.Int,
  url: Schema.String,
  contentType: Schema.String,
  body: Schema.NullOr(Schema.String).annotate({ description: "Null if it is not text." }),
  truncated: Schema.Boolean
})

/** Leaving the loop cancels the download. */
const firstBytes = async ({ body }: Response, maxBytes: number) => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  for await (const chunk of body ?? []) {
    chunks.push(chunk)
    if ((size += chunk.length) > maxBytes) break
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), truncated: size > maxBytes }
}

const textOf = (bytes: Uint8Array, contentType: string, truncated: boolean): string | null => {
  try {
    const charset = new MIMEType(contentType || "text/plain").params.get("charset") ?? "utf-8"
    const text = new TextDecoder(charset, { fatal: true }).decode(bytes, { stream: truncated })
    return text.includes("\0") ? null : text
  } catch {
    return null
  }
}

const brokenOff = () => new ToolError({ code: "request_failed", message: "The response broke off." })

/**
 * The tool `http_get`, and `http_send` if asked for, on the listed hosts alone.
 *
 * ```ts
 * Agent.make("analyst", { toolsets: [HttpTools.make({ hosts: ["api.example.com"] })] })
 * ```
 */
export const make = (options: HttpToolsOptions): Toolset.Toolset => {
  const { write = false, maxBytes = defaultMaxBytes, timeout = "30 seconds" } = options
  checkMaxBytes("http-tools", maxBytes)
  const hosts = Guard.allowedHosts(options)
  const url = Schema.String.check(Schema.isMaxLength(8000)).annotate({
    description: `A full URL on ${options.hosts.join(", ")}.`
  })

  const exchange = Effect.fnUntraced(function* (address: string, request?: Guard.HostRequest) {
    const response = yield* hosts.fetch(address, request)
    const { bytes, truncated } = yield* Effect.tryPromise({
      try: () => firstBytes(response, maxBytes),
      catch: brokenOff
    })
    const contentType = response.headers.get("content-type") ?? ""
    const body = textOf(bytes, contentType, truncated)
    return { status: response.status, url: response.url, contentType, body, truncated }
  }, Effect.scoped)

  // With headers, the app signs in to a host.
  const reach = { trust: "untrusted", openWorld: true, private: options.headers !== undefined } as const

  const get = Tool.make("http_get", {
    description: "Fetch a URL. Only the start of a long response is given.",
    parameters: { url },
    success: Reply,
    readOnly: true,
    ...reach,
    timeout,
    handler: ({ url }) => exchange(url)
  })

  const send = Tool.make("http_send", {
    description: "Send an HTTP request that changes something.",
    parameters: {
      method: Schema.Literals(["POST", "PUT", "PATCH", "DELETE"]),
      url,
      body: Schema.optionalKey(Schema.String),
      contentType: Schema.optionalKey(
        Schema.String.check(Schema.isPattern(/^[!-~][ -~]{0,199}$/u)).annotate({ description: "JSON, unless given." })
      )
    },
    success: Reply,
    destructive: true,
    ...reach,
    confirm: "Send this request?",
    timeout,
    // A failure that is told as a refusal may be tried again, and here the server may already have acted.
    handler: ({ method, url, body, contentType = "application/json" }) =>
      Effect.mapError(
        exchange(url, { method, body, headers: body === undefined ? {} : { "content-type": contentType } }),
        ({ message }) =>
          new ToolError({
            code: "outcome_unknown",
            message: `${message} It may or may not have taken effect. Check before you repeat it.`
          })
      )
  })

  return Guard.toolset(
    Toolset.make("http-tools", write ? [get, send] : [get]),
    Guard.sandbox({ hosts: { url: hosts } })
  )
}
