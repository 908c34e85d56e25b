import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import { Embedding } from "#http"

// The page is a module, so that a bundler takes it along. This file lies as deep under `packages` as its build does
// under `dist`, so one path serves both.
const built = Effect.promise(async () => {
  try {
    return new Map(Object.entries((await import("../../../../dist/console/ui/page.js")).files))
  } catch {
    return new Map<string, string>()
  }
})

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

const serve = (file: string, text: string, cache: string) =>
  HttpServerResponse.text(text, {
    contentType: mediaTypes[file.slice(file.lastIndexOf(".") + 1)],
    headers: { ...headers, "cache-control": cache }
  })

const page = Effect.zipWith(built, Embedding, (files, { basePath }) => {
  const html = files.get("index.html")
  if (html === undefined) return plain(503, "The console's page is not built; run `npm run build`.")
  // A base path with a parameter in it is the client's text.
  const base = basePath.replace(/[^\w/%.-]/g, (mark) => `&#${mark.charCodeAt(0)};`)
  return serve("index.html", html.replaceAll('"./assets/', `"${base}/console/assets/`), "no-cache")
})

// A built file's name holds a digest of its content, so it never changes.
const asset = Effect.zipWith(built, HttpRouter.params, (files, { file = "" }) => {
  const text = files.get(`assets/${file}`)
  return text === undefined
    ? plain(404, "There is no such file.")
    : serve(file, text, "public, max-age=31536000, immutable")
})

/** The page, at every address that it routes by itself, and its files. */
export const layerAssets: Layer.Layer<never, never, HttpRouter.HttpRouter> = Layer.merge(
  HttpRouter.add("GET", "/console/assets/:file", asset),
  HttpRouter.add("GET", "/console/*", page)
)
