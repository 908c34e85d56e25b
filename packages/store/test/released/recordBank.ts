// Made `bank.sql`, as `record.ts` made `dump.sql`. It holds only rows: the tables are those of migration 1.
import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { Effect, Layer } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Mount } from "effect-spec-agents"
import { Store } from "effect-spec-agents/store"
import * as Bank from "./bank.ts"
import { as, card, doing, issue, Planner, Teller } from "./bank.ts"

const url = process.env.DATABASE_URL!

await Effect.gen(function* () {
  yield* SqlClient.use((sql) => sql.unsafe(Bank.table))
  yield* Teller.handle(doing(issue("owner", 10)))
  yield* Teller.handle(doing(issue("staff", 200)))
  yield* Planner.handle(doing(issue("first", 300), issue("second", 1), { name: "apply_plan" }))
  yield* Effect.flip((yield* Mount.make(Bank.specs, "http")).call("issue", card("outside", 400)))

  const { approvals } = yield* as("lin")(Teller.handle(doing(issue("edited", 10))))
  yield* as("lin")(Teller.decide(approvals[0]!.id, { approve: true, arguments: card("edited", 20) }))
  yield* as("lin")(Teller.handle(doing({ name: "memory_write", arguments: { text: 'NOTE "a"\\\n é', name: "seat" } })))
}).pipe(
  Effect.scoped,
  as("ada"),
  Effect.provide(Layer.provideMerge(Bank.layer(Bank.makeModel()), Store.layerPostgres({ url }))),
  Effect.runPromise
)

const flags = [
  "--data-only",
  "--rows-per-insert=100",
  "--table=spec_agents_*",
  "--exclude-table=spec_agents_migrations"
]
const rows = execFileSync("pg_dump", [...flags, url], { encoding: "utf8" }).replace(
  /^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*)?\n/gm,
  ""
)
const header = "-- What commit 08680af stored when it ran recordBank.ts, from pg_dump. It never changes.\n"
writeFileSync(new URL("bank.sql", import.meta.url), header + rows)
