import * as Effect from "effect/Effect"
import { DeclarationError, ServiceValidationError } from "./Errors.ts"
import { after, settle, type Soon } from "./internal/dispatch/outcome.ts"

/** What a list returns. */
export interface OutputPage<Item> {
  readonly items: ReadonlyArray<Item>
  /** The page served, from 1. It is the last one when a later one was asked for. */
  readonly page: number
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

export interface PageRequest {
  readonly page?: number | undefined
  readonly limit?: number | undefined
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

/** As `paginateOutput`, for a request that has been checked, and at once where the source need not wait. */
export const pageOf = <Row, E, R>(
  source: PageSource<Row, E, R>,
  { page: asked = 1, limit: wanted = defaultLimit, ordering }: PageRequest,
  maxLimit: number
): Soon<OutputPage<Row>, E, R> =>
  after(source.count, (count) => {
    const limit = Math.min(wanted, maxLimit)
    const totalPages = Math.max(1, Math.ceil(count / limit))
    const page = Math.min(asked, totalPages)
    const rows = count === 0 ? [] : source.slice({ offset: (page - 1) * limit, limit, ordering: sortsOf(ordering) })
    return after(rows, (items: ReadonlyArray<Row>) => ({ items, page, totalPages, hasNext: page < totalPages }))
  })

/** Takes one page from a source. A limit past `maxLimit` and a page past the end are clamped. */
export const paginateOutput = <Row, E, R>(
  source: PageSource<Row, E, R>,
  request: PageRequest = {},
  maxLimit: number = defaultMaxLimit
): Effect.Effect<OutputPage<Row>, E | ServiceValidationError, R> =>
  Effect.suspend((): Effect.Effect<OutputPage<Row>, E | ServiceValidationError, R> => {
    const wrong = (["page", "limit"] as const).find((name) => !isPositive(request[name]))
    return wrong
      ? Effect.fail(ServiceValidationError.at([wrong], "Expected an integer of at least 1."))
      : settle(pageOf(source, request, maxLimit))
  })
