import * as Context from "effect/Context"
import type * as Sql from "effect/sql/SqlClient"

export type SqlClient = Sql.SqlClient

/** Effect's service by its key alone. Its module brings `Stream` along, which an app without SQL need not load. */
export const SqlClient: Context.Service<SqlClient, SqlClient> = Context.Service<SqlClient>("effect/sql/SqlClient")
