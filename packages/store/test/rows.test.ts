import { describe, expect, layer } from "@effect/vitest"
import { Effect } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Principal } from "effect-spec-agents"
import { currentOwner } from "#agent"
import { databases } from "./databases.ts"
import { all, approval, asAda, calling, event, forever, started, state, step } from "./fixtures.ts"

/** A paused run with a row in each table, and for each table a read of that row and the condition that finds it. */
const filled = Effect.gen(function* () {
  const sql = yield* SqlClient
  const { tenantId } = yield* Principal
  const store = yield* started()
  const { conversations, runs, approvals, keys, notes, attachments, audit, spend } = store
  const { provider, model, usage, createdAt } = step(1)
  const call = { id: tenantId!, createdAt, runId: "run" }
  const owner = yield* currentOwner
  yield* store.commit({
    leaseUntil: 0,
    state: state("awaiting_approval"),
    step: step(1),
    message: calling(2, "call"),
    approvals: [approval("a")],
    events: [event(1)],
    audit: [{ ...call, owner, transport: "agent", name: "refund", arguments: {}, outcome: "ok", durationMillis: 1 }],
    spend: [{ ...call, agent: "desk", step: 1, provider, model, status: "reported", usage, usd: null }]
  })
  yield* keys.claim({ key: "k", fingerprint: "f", answer: {}, leaseUntil: 0, expiresAt: forever })
  yield* notes.write({ agent: "desk", name: "n", text: "Hello" })
  yield* attachments.add({ id: "f", name: "f.txt", mediaType: "text/plain", kind: "text" }, new Uint8Array([1]))

  const own = sql`tenant_id = ${tenantId}`
  const ofRun = sql`run_key = (select key from spec_agents_runs where ${own})`
  const tables = {
    conversations: [own, conversations.get("chat")],
    messages: [
      sql`seq = 2 and conversation_key = (select key from spec_agents_conversations where ${own})`,
      Effect.map(all(conversations.messages("chat")), (messages) => messages[1])
    ],
    runs: [own, runs.get("run")],
    steps: [ofRun, Effect.map(runs.claim({ id: "run", epoch: 1, leaseUntil: 0 }), ({ steps }) => steps[0])],
    events: [ofRun, runs.events("run", 0)],
    approvals: [own, approvals.get("a")],
    keys: [own, keys.get("k")],
    notes: [own, notes.get("desk", "n")],
    attachments: [own, attachments.get("f")],
    audit: [own, Effect.map(all(audit.list({})), ([record]) => record)],
    spend: [own, spend.ofRun("run")]
  }
  return (name: keyof typeof tables) => {
    const [[where, read], table] = [tables[name], sql(`spec_agents_${name}`)]
    return { read, set: (change: string) => sql`update ${table} set ${sql.literal(change)} where ${where}` }
  }
})

const damage = [
  ["conversations", `metadata = '["private"]'`, "metadata"],
  ["messages", `body = '{"message":{"role":"private"}}'`, "message"],
  ["messages", `body = '{"message":private'`, "JSON"],
  ["runs", `status = 'private'`, "status"],
  ["runs", `body = 'null'`, "text"],
  ["steps", `body = '{"finishReason":"stop","usage":"private"}'`, "usage"],
  ["events", `body = '[{"id":1,"type":"text_delta","delta":"private"}]'`, "step"],
  ["events", `body = '{}'`, "JSON"],
  ["approvals", `decision = '{"by":"private"}'`, "at"],
  ["keys", `answer = '"private"'`, "answer"],
  ["notes", `content = 'private\\'`, "JSON"],
  ["attachments", `body = '{"name":"private"}'`, "mediaType"],
  ["audit", `transport = 'private'`, "transport"],
  ["spend", `status = 'private'`, "status"]
] as const

describe.each(databases)("$name", (database) => {
  layer(database.layer)((it) => {
    it.effect.each(damage)(
      "a damaged row fails with its table and key, and not its content: %j",
      ([name, change, at]) =>
        Effect.gen(function* () {
          const { read, set } = (yield* filled)(name)
          yield* set(change)
          const error = yield* Effect.flip(read)
          expect(error._tag).toBe("StoreError")
          expect(error.message).toContain(at)
          expect(error.message).not.toContain("private")

          const [, table, key] = /^The row of (\w+) where (.+) is damaged/.exec(error.message)!
          expect(table).toBe(`spec_agents_${name}`)
          const sql = yield* SqlClient
          expect(yield* sql.unsafe(`select 1 from ${table} where ${key} and ${change}`)).toHaveLength(1)
        }).pipe(asAda)
    )

    it.effect.each(["messages", "runs", "steps", "approvals", "attachments", "audit"] as const)(
      "%s keep a field that a later release has added",
      (name) =>
        Effect.gen(function* () {
          const { read, set } = (yield* filled)(name)
          yield* set(`body = '{"later":{"z":1,"a":2},' || substr(body, 2)`)
          expect(JSON.stringify(yield* read)).toContain('"later":{"z":1,"a":2}')
        }).pipe(asAda)
    )

    it.effect("an event of a later release is skipped, and the others are read as they were stored", () =>
      Effect.gen(function* () {
        const { read, set } = (yield* filled)("events")
        const known = [
          { delta: "Hi", later: true, step: 1, type: "text_delta", id: 2 },
          { type: "progress", report: { progress: null, total: null }, id: 3 }
        ]
        yield* set(`last_id = 3, body = '${JSON.stringify([{ id: 1, type: "later" }, ...known])}'`)
        expect(JSON.stringify(yield* read)).toBe(JSON.stringify(known))
      }).pipe(asAda)
    )
  })
})
