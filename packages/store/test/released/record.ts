// Made `dump.sql`, and is kept to show how. It ran with `effect-spec-agents` resolving to commit 08680af, on an empty
// PostgreSQL 15 database at DATABASE_URL. It ends without closing anything, as a crash would.
import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { Effect, Layer, Schedule } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Mount } from "effect-spec-agents"
import { Attachments, Runs } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { Workflows } from "effect-spec-agents/workflows"
import * as App from "./app.ts"
import { as, call, Clerk, Collect, doing, Letter, Planner, recording, Ship, Trusted } from "./app.ts"

const url = process.env.DATABASE_URL!
const ids = ({ runId, conversationId, approvals }) => ({ runId, conversationId, approvalId: approvals[0]?.id })

const record = Effect.gen(function* () {
  const sql = yield* SqlClient
  for (const statement of App.tables) yield* sql.unsafe(statement)
  recording.isOn = true

  const owner = ids(yield* Clerk.handle(doing(call("charge", 1, 10))))
  const staff = ids(yield* Clerk.handle(doing(call("credit", 2, 20))))
  const plan = ids(yield* Planner.handle(doing(call("adjust", 3, 1), call("adjust", 3, 2), { name: "apply_plan" })))
  const keyed = ids(yield* Runs.withKey("run-key")(Trusted.handle(doing(call("charge", 4, 40)))))

  const mount = yield* Mount.make(App.specs, "http")
  yield* mount.call("charge", { id: 5, cents: 50 }, { idempotencyKey: "call-key" })
  const refusal = yield* Effect.flip(mount.call("credit", { id: 6, cents: 60 }))

  const file = yield* as("lin")(Attachments.upload({ name: "a.csv", mediaType: "text/csv", content: "a,é\n1,2\n" }))
  const note = { name: "memory_write", arguments: { name: "seat", text: "Prefers the aisle." } }
  const chat = ids(yield* as("lin")(Clerk.handle({ text: doing(note), attachments: [file.id] })))

  const letter = yield* Workflows.start(Letter, { topic: "rain" }, { idempotencyKey: "letter-key" })
  yield* Workflows.answer(letter.id, (yield* Workflows.settled(letter.id)).questions[0]!.id, "Lin")
  const questionId = (yield* Workflows.settled(letter.id)).questions[0]!.id
  const collect = yield* Workflows.settled((yield* Workflows.start(Collect, {})).id)

  const ship = yield* Workflows.start(Ship, {})
  const cut = yield* Trusted.fork({ prompt: doing(call("charge", 8, 80), { name: "refund", arguments: { cents: 8 } }) })
  yield* Effect.forkDetach(mount.call("refund", { cents: 9 }, { idempotencyKey: "refund-key" }))
  yield* Effect.repeat(Effect.void, { until: () => recording.hung === 3, schedule: Schedule.spaced(50) })

  const known = {
    recordedAt: Date.now(),
    owner,
    staff,
    plan,
    keyed,
    chat,
    cut: { runId: cut.runId },
    fileId: file.id,
    outsideApprovalId: JSON.stringify(refusal).match(/"approvalId":"(.+?)"/)![1],
    letter: { id: letter.id, questionId },
    collect: { id: collect.id, approvalId: collect.steps.at(-1)!.approvalId },
    ship: { id: ship.id }
  }
  const dump = execFileSync("pg_dump", ["--no-owner", "--rows-per-insert=100", url], { encoding: "utf8" }).replace(
    /^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*)?\n/gm,
    ""
  )
  const header = "-- What commit 08680af stored when it ran record.ts, from pg_dump. It never changes.\n"
  writeFileSync(new URL("dump.sql", import.meta.url), header + dump)
  writeFileSync(new URL("ids.json", import.meta.url), JSON.stringify(known, null, 2) + "\n")
  process.exit(0)
})

await record.pipe(
  Effect.scoped,
  as("ada"),
  Effect.provide(Layer.provideMerge(App.layer(App.makeModel()), Store.layerPostgres({ url }))),
  Effect.runPromise
)
