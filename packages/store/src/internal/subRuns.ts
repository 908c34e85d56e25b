import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"

/** Selects the keys of the runs that `roots` selects, and of their sub-runs at any depth. */
export const withSubRuns = (sql: SqlClient, roots: Fragment): Fragment => sql`
  with recursive family (key) as (
    ${roots}
    union all
    select r.key from family f
    join spec_agents_conversations c on c.parent_key = f.key join spec_agents_runs r on r.conversation_key = c.key)
  select key from family`
