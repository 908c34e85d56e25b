import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { toText } from "./columns.ts"

/** The condition for rows with each text that is given in its column, and a time from `since` to before `until`. */
export const matching = (
  sql: SqlClient,
  texts: Readonly<Record<string, string | undefined>>,
  time: string,
  { since, until }: { readonly since?: number | undefined; readonly until?: number | undefined }
): Fragment =>
  sql.and([
    ...Object.entries(texts).flatMap(([column, text]) =>
      text === undefined ? [] : [sql`${sql(column)} = ${toText(text)}`]
    ),
    ...(since === undefined ? [] : [sql`${sql(time)} >= ${since}`]),
    ...(until === undefined ? [] : [sql`${sql(time)} < ${until}`])
  ])
