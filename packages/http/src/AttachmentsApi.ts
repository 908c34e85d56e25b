import * as Effect from "effect/Effect"
import { HttpServerRequest, ParsedSearchParams } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Stream from "effect/Stream"
import { PreconditionFailed, ServiceValidationError } from "effect-spec-agents"
import { Attachments, DeleteAttachment, ListAttachments } from "effect-spec-agents/agent"
import { agentRoutes, type AgentRoutes } from "./internal/agentRouter.ts"
import { callSpec, callWithQuery } from "./internal/callSpec.ts"
import { Embedding } from "./internal/embedding.ts"
import { json } from "./internal/responses.ts"
import { param } from "./internal/routes.ts"

/** Why a request's body cannot be taken for a file, if it cannot. */
const unfit = ({ headers }: HttpServerRequest, { wasParsed }: Embedding): string | undefined => {
  // A page on another site can post any bytes with the user's cookies, but cannot add either of these headers.
  if (headers["origin"] && !headers["x-requested-with"] && !/^bearer /i.test(headers["authorization"] ?? "")) {
    return "A browser's upload needs a bearer token or an X-Requested-With header."
  }
  if (/^\s*multipart\/form-data/i.test(headers["content-type"] ?? "")) {
    return "Send the file itself as the body, not a form: body: file with fetch, or --data-binary @file with curl."
  }
  if (wasParsed) return "The server's body parser took this file. Send it as application/octet-stream."
  if ((headers["content-encoding"] ?? "identity") !== "identity") return "Send the file without a Content-Encoding."
}

const upload = Effect.gen(function* () {
  const [request, { name }] = [yield* HttpServerRequest, yield* ParsedSearchParams]
  const message = unfit(request, yield* Embedding)
  if (message) return yield* new PreconditionFailed({ status: 415, code: "unsupported_media_type", message })
  if (typeof name !== "string") {
    return yield* ServiceValidationError.at(["name"], "Expected the file's name, as in /attachments?name=report.pdf.")
  }
  const { createdAt, ...attachment } = yield* Attachments.upload({
    name,
    mediaType: request.headers["content-type"],
    size: Number(request.headers["content-length"] ?? 0),
    content: Stream.mapError(request.stream, () => ServiceValidationError.at([], "The body could not be read."))
  })
  return json({ ...attachment, createdAt: new Date(createdAt) })
})

/** RFC 6266. The name loses what would make it a path, or show it as another. */
const disposition = (name: string): string => {
  const shown = name.toWellFormed().replace(/[/\\\p{Cc}\p{Bidi_Control}]/gu, "_")
  const encoded = encodeURIComponent(shown).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`)
  return `attachment; filename="${shown.replace(/[^\w .()-]/gu, "_")}"; filename*=UTF-8''${encoded}`
}

const download = Effect.gen(function* () {
  const { attachment, bytes } = yield* Attachments.read(yield* param("id"))
  const { kind, mediaType, name } = attachment
  return HttpServerResponse.uint8Array(bytes, {
    // Only a type that the bytes bear out, so that no upload can serve as a page, a script or a style sheet.
    contentType: kind === "image" || kind === "pdf" ? mediaType : "application/octet-stream",
    headers: {
      "content-disposition": disposition(name),
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
      "cache-control": "no-store"
    }
  })
})

/** The routes under `/attachments`, by which signed-in callers upload, list, download and delete their own files. */
export const layer: AgentRoutes<[]> = agentRoutes([], ({ add }) =>
  Effect.all(
    [
      add("POST", "/attachments", upload),
      add("GET", "/attachments", callWithQuery(ListAttachments)),
      add("GET", "/attachments/:id", download),
      add("DELETE", "/attachments/:id", callSpec(DeleteAttachment, {}))
    ],
    { discard: true }
  )
)
