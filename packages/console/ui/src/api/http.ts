import type { OutputPage, Refusal } from "effect-spec-agents"
import { token } from "./token.ts"

/** Where the app's routes stand. This script is served from under them. */
export const basePath: string = new URL(import.meta.url).pathname.replace(/\/console\/assets\/[^/]*$/, "")

/** A refusal, or with status 0 no answer at all. */
export class ApiError extends Error {
  readonly status: number
  readonly code: string | undefined
  readonly issues: NonNullable<Refusal.Refusal["error"]["issues"]>
  constructor(status: number, { code, message, issues = [] }: Partial<Refusal.Refusal["error"]>) {
    super(message)
    this.status = status
    this.code = code
    this.issues = issues
  }
}

export const statusOf = (error: unknown): number | undefined => (error instanceof ApiError ? error.status : undefined)

export const issuesOf = (error: unknown): ApiError["issues"] => (error instanceof ApiError ? error.issues : [])

export const unreachable = (): ApiError =>
  new ApiError(0, { message: "The server could not be reached. Check your connection and try again." })

/** A connection that goes silent would otherwise hold its screen for good. */
export const deadline = (): AbortSignal => AbortSignal.timeout(30_000)

/** What makes a request one try of a write. `useWrite` gives it. */
export interface Delivery {
  readonly headers: { readonly "idempotency-key": string }
  readonly signal: AbortSignal
}

interface Options {
  readonly method?: "POST" | "DELETE"
  readonly json?: unknown
  readonly file?: File
  readonly headers?: Record<string, string>
  readonly signal?: AbortSignal
}

/** A path whose parameters stay in their segments. */
export const path = (parts: TemplateStringsArray, ...values: ReadonlyArray<string>): string =>
  String.raw(parts, ...values.map(encodeURIComponent))

/** Any answer, with the tab's token or else the app's cookies. */
export const exchange = (url: string, { method, json, file, headers, signal }: Options = {}): Promise<Response> =>
  fetch(basePath + url, {
    method: method ?? "GET",
    body: file ?? (json === undefined ? null : JSON.stringify(json)),
    signal: signal ?? null,
    headers: {
      "x-requested-with": "console",
      ...(token() && { authorization: `Bearer ${token()}` }),
      ...(json !== undefined && { "content-type": "application/json" }),
      ...headers
    }
  }).catch(() => Promise.reject(unreachable()))

/** A successful answer. */
export const send = async (url: string, options?: Options): Promise<Response> => {
  const response = await exchange(url, options)
  if (response.ok) return response
  const body = await response.json().catch(() => undefined)
  throw new ApiError(response.status, body?.error ?? { message: `The server answered ${response.status}.` })
}

/** A successful answer's JSON. A file takes as long as it needs. */
export const request = async <A>(url: string, options: Options = {}): Promise<A> => {
  const response = await send(url, options.file ? options : { signal: deadline(), ...options })
  return response.json().catch(() => Promise.reject(unreachable()))
}

export const post = <A>(url: string, json: unknown = {}, delivery?: Delivery): Promise<A> =>
  request(url, { method: "POST", json, ...delivery })

/** Reads together the pages that are known of. A list that is not counted knows only of its next. */
export const allPages = async <A>(get: (page: number) => Promise<OutputPage<A>>): Promise<ReadonlyArray<A>> => {
  const pages = [await get(1)]
  for (let last = pages[0]!; last.hasNext; last = pages.at(-1)!) {
    const { page, totalPages } = last
    pages.push(...(await Promise.all(Array.from({ length: totalPages - page }, (_, at) => get(page + at + 1)))))
  }
  return pages.flatMap(({ items }) => items)
}

export const listAll = <A>(url: string): Promise<ReadonlyArray<A>> =>
  allPages((page) => request<OutputPage<A>>(`${url}${url.includes("?") ? "&" : "?"}limit=200&page=${page}`))
