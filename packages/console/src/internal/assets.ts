import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"

// This file lies as deep under `packages` as its build does under `dist`, so one path serves both.
const folder = new URL("../../../../dist/console/ui/", import.meta.url)

const headers = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'"
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff"
}

const mediaTypes: Readonly<Record<string, string>> = {
  html: "text/html; charset=utf-8",
  js: "text/javascript; charset=utf-8",
  css: "text/css; charset=utf-8",
  svg: "image/svg+xml"
}

const plain = (status: number, text: string) => HttpServerResponse.text(text, { status, headers })

const serve = (file: string, cache: string, missing: HttpServerResponse.HttpServerResponse) =>
  Effect.tryPromise(async () => (await import("node:fs/promises")).readFile(new URL(file, folder))).pipe(
    Effect.match({
      onFailure: () => missing,
      onSuccess: (bytes) =>
        HttpServerResponse.uint8Array(bytes, {
          contentType: mediaTypes[file.slice(file.lastIndexOf(".") + 1)],
          headers: { ...headers, "cache-control": cache }
        })
    })
  )

const page = serve("index.html", "no-cache", plain(503, "The console's page is not built; run `npm run build`."))
const noFile = plain(404, "There is no such file.")

// A built file's name holds a digest of its content, so it never changes.
const asset = Effect.flatMap(HttpRouter.params, ({ file = "" }) =>
  /^[\w-]+\.(js|css|svg)$/.test(file)
    ? serve(`assets/${file}`, "public, max-age=31536000, immutable", noFile)
    : Effect.succeed(noFile)
)

/** The page, at every address that it routes by itself, and its files. */
export const layerAssets: Layer.Layer<never, never, HttpRouter.HttpRouter> = Layer.merge(
  HttpRouter.add("GET", "/console/assets/:file", asset),
  HttpRouter.add("GET", "/console/*", page)
)
