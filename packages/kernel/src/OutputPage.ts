import * as Effect from "effect/Effect"
import { DeclarationError, ServiceValidationError } from "./Errors.ts"
import { attempt, type Work } from "./internal/dispatch/outcome.ts"

/** What a list returns. */
export interface OutputPage<Item> {
  readonly items: ReadonlyArray<Item>
  /** The page served, from 1. It is the last one when a later one was asked for. */
  readonly page: number
  /** With `count: false`, only the pages that are known of: this one, and the next if there is one. */
  readonly totalPages: number
  readonly hasNext: boolean
}

/** One of a list's sort names, with its direction. */
export interface Sort {
  readonly name: string
  readonly descending: boolean
}

export interface Slice {
  readonly offset: number
  readonly limit: number
  readonly ordering: ReadonlyArray<Sort>
}

/** The rows of a list, in any data layer. */
export interface PageSource<out Row, out E = never, out R = never> {
  readonly count: Effect.Effect<number, E, R>
  /** Gives fewer than `limit` rows only where there are no more. */
  readonly slice: (slice: Slice) => Effect.Effect<ReadonlyArray<Row>, E, R>
}

/** What a list's selector gives: a `PageSource`, whose parts may also be `async` functions. */
export interface ListSource<out Row, out E = never, out R = never> {
  readonly count: Effect.Effect<number, E, R> | (() => Work<number, E, R>)
  readonly slice: (slice: Slice) => Work<ReadonlyArray<Row>, E, R>
}

export interface PageRequest {
  readonly page?: number | undefined
  readonly limit?: number | undefined
  /** `false` reads one row past the page, rather than counting them all. */
  readonly count?: boolean | undefined
  /** Sort names, with `-` before those that descend. */
  readonly ordering?: ReadonlyArray<string> | undefined
}

export const defaultLimit = 50
export const defaultMaxLimit = 200

const isPositive = (value = 1) => Number.isSafeInteger(value) && value >= 1

/** For adapters: throws unless their `maxPageSize` option is absent or a page size. */
export const checkMaxPageSize = (subject: string, size: number | undefined): void => {
  if (!isPositive(size)) throw new DeclarationError(subject, "maxPageSize must be an integer of at least 1.")
}

export const sortsOf = (ordering: PageRequest["ordering"] = []): ReadonlyArray<Sort> =>
  ordering.map((name) =>
    name.startsWith("-") ? { name: name.slice(1), descending: true } : { name, descending: false }
  )

/** Takes one page from a source. A limit past `maxLimit` and a page past the end are clamped. */
export const paginateOutput: <Row, E, R>(
  source: ListSource<Row, E, R>,
  request?: PageRequest,
  maxLimit?: number
) => Effect.Effect<OutputPage<Row>, E | ServiceValidationError, R> = Effect.fnUntraced(function* (
  source,
  request = {},
  maxLimit = defaultMaxLimit
) {
  const wrong = (["page", "limit"] as const).find((name) => !isPositive(request[name]))
  if (wrong) return yield* ServiceValidationError.at([wrong], "Expected an integer of at least 1.")
  const [asked, limit] = [request.page ?? 1, Math.min(request.limit ?? defaultLimit, maxLimit)]
  const read = (page: number, rows: number) =>
    attempt(() => source.slice({ offset: (page - 1) * limit, limit: rows, ordering: sortsOf(request.ordering) }))

  if (request.count === false && Number.isSafeInteger(asked * limit)) {
    const found = yield* read(asked, limit + 1)
    const hasNext = found.length > limit
    // Past the end, only a count can tell which page is the last.
    if (found.length > 0 || asked === 1)
      return { items: found.slice(0, limit), page: asked, totalPages: hasNext ? asked + 1 : asked, hasNext }
  }

  const count = yield* attempt(() => (Effect.isEffect(source.count) ? source.count : source.count()))
  const totalPages = Math.max(1, Math.ceil(count / limit))
  const page = Math.min(asked, totalPages)
  const items = count === 0 ? [] : yield* read(page, limit)
  return { items, page, totalPages, hasNext: page < totalPages }
})
