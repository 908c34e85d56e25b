import type * as Schema from "effect/Schema"
import type { Sort } from "./OutputPage.ts"
import type { Work } from "./internal/dispatch/outcome.ts"

/** What a list with `paging: "cursor"` returns. */
export interface CursorPage<Item> {
  readonly items: ReadonlyArray<Item>
  readonly hasNext: boolean
  /** The `cursor` of the next page, if there is one. */
  readonly nextCursor?: string
}

export interface Seek {
  /** The position of the last row that was served. It is absent on the first page. */
  readonly after: Schema.Json | undefined
  readonly limit: number
  readonly ordering: ReadonlyArray<Sort>
}

/** The rows of a list that is never counted. A row's `position` holds its sort values and its unique key. */
export interface CursorSource<out Row, out E = never, out R = never> {
  readonly seek: (seek: Seek) => Work<ReadonlyArray<{ readonly row: Row; readonly position: Schema.Json }>, E, R>
}
