import { PgClient } from "@effect/sql-pg"
import { PgliteClient } from "@effect/sql-pglite"
import { describe, expect, it, layer } from "@effect/vitest"
import { Context, Effect, Layer, Redacted, String } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { isSqlError } from "effect/sql/SqlError"
import { CurrentTransformer } from "effect/sql/Statement"
import { Transactor } from "effect-spec-agents"
import { AgentStore, Attachments } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { currentOwner } from "#agent"
import { databases, postgres, serverUrl, snapshot, throwawayUrl } from "./databases.ts"
import {
  all,
  approval,
  asAda,
  begin,
  calling,
  decision,
  event,
  forever,
  message,
  says,
  started,
  state,
  step
} from "./fixtures.ts"
import { rowsReadBy, stopAutovacuum } from "./rowsRead.ts"

const statementsOf = <A, E, R>(effect: Effect.Effect<A, E, R>) => {
  const texts: Array<string> = []
  return effect.pipe(
    Effect.provideService(CurrentTransformer, (statement) =>
      Effect.sync(() => {
        texts.push(statement.compile()[0])
        return statement
      })
    ),
    Effect.as(texts)
  )
}

const everything = (n: number) => ({
  state: state("running"),
  step: step(n),
  message: message(n + 1, { callId: `call${n}` }),
  started: `call${n}`,
  approvals: [approval(`a${n}`, { status: "approved" })],
  events: [event(2 * n), event(2 * n + 1)]
})

describe.each(databases)("$name", (database) => {
  layer(Layer.provideMerge(Layer.effectDiscard(stopAutovacuum), database.layer))((it) => {
    it.effect("a commit inside the Transactor's transaction stands or falls with the app's write", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { transact, connection } = yield* Transactor
        const { commit, runs, ...store } = yield* started()
        expect(store.connection).toBe(connection)
        yield* sql`create table refunds (amount integer)`
        const write = Effect.andThen(sql`insert into refunds values (10)`, commit(everything(1)))
        const stored = Effect.all([sql`select amount from refunds`, runs.hasResult("run", "call1")])

        yield* Effect.flip(transact(Effect.andThen(write, Effect.fail("changed my mind"))))
        expect(yield* stored).toEqual([[], false])
        yield* transact(write)
        expect(yield* stored).toEqual([[{ amount: 10 }], true])
      }).pipe(asAda)
    )

    it.effect("a failed query keeps its SqlError as the cause", () =>
      Effect.gen(function* () {
        const { commit } = yield* started()
        const error = yield* Effect.flip(commit({ message: message(1) }))
        expect(isSqlError(error.cause) && error.cause.reason._tag).toBe("UniqueViolation")
      }).pipe(asAda)
    )

    it.effect("a commit is one statement, and its events one row", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { commit } = yield* started("counted")
        yield* commit(everything(1))
        expect(yield* statementsOf(commit({ ...everything(2), useApproval: "a1" }))).toHaveLength(1)
        const rows = yield* sql`
          select 1 from spec_agents_events join spec_agents_runs on key = run_key where id = 'counted'`
        expect(rows).toHaveLength(2)
      }).pipe(asAda)
    )

    it.effect("listing conversations reads no message", () =>
      Effect.gen(function* () {
        const { conversations } = yield* started()
        const texts = yield* statementsOf(all(conversations.list))
        expect(texts.join().match(/spec_agents_\w+/g)).toEqual(["spec_agents_conversations"])
      }).pipe(asAda)
    )

    it.effect("a commit reads no more rows in a full store than in an empty one", () =>
      Effect.gen(function* () {
        const { commit } = yield* started()
        const cost = (n: number) => rowsReadBy(commit({ ...everything(n), useApproval: `a${n - 1}` }))
        yield* commit(everything(1))
        const atFirst = yield* cost(2)
        for (let n = 3; n < 60; n++) {
          yield* started(`run${n}`, `chat${n}`)
          yield* commit(everything(n))
        }
        expect(atFirst).toBeGreaterThan(0)
        expect(yield* cost(60)).toBeLessThanOrEqual(atFirst + 2)
      }).pipe(asAda)
    )

    it.effect("a run begins without reading what a summary stands for", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { commit } = yield* started("run", "long")
        yield* sql`
          insert into spec_agents_messages (conversation_key, seq, run_id, body, created_at)
          select key, n, 'run', '{}', 0 from spec_agents_conversations, generate_series(2, 1999) n where id = 'long'`
        yield* commit({ message: message(2000) })
        yield* commit({ message: message(2001, { summarizes: 1999, neededFrom: 2000 }), state: state("completed") })
        expect(yield* rowsReadBy(begin("next", "long"))).toBeLessThan(40)
      }).pipe(asAda)
    )

    it.effect("deleting an attachment reads none of its owner's other blobs", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { id } = yield* Attachments.upload({ name: "a.txt", content: new Uint8Array([65]) })
        const { tenantId, id: owner } = yield* currentOwner
        yield* sql`
          with added as (
            insert into spec_agents_contents select n, ${tenantId}, ${owner} from generate_series(1, 3000) n returning *)
          insert into spec_agents_attachments (tenant_id, owner_id, id, blob_id, body, created_at)
          select tenant_id, owner_id, blob_id, blob_id, '{}', 0 from added`
        yield* sql`analyze`
        expect(yield* rowsReadBy(Attachments.remove(id))).toBeLessThan(40)
      }).pipe(asAda)
    )

    it.effect("a listing or a new run reads few of the rows that are not its business", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const { approvals, commit, conversations, spend } = yield* started("run", "busy")
        const { tenantId } = yield* currentOwner
        yield* commit({ state: state("completed") })
        const many = sql`spec_agents_conversations, generate_series(1, 3000) n where id = 'busy'`
        yield* sql`
          insert into spec_agents_runs
            (conversation_key, tenant_id, owner_id, id, agent, first_seq, status, epoch, lease_until, body, created_at)
          select key, tenant_id, owner_id, n, agent, 1, 'completed', 1, 0, '{}', 0 from ${many}`
        yield* sql`
          insert into spec_agents_approvals (tenant_id, owner_id, id, call_id, tool, decider, status, body, created_at, expires_at)
          select tenant_id, n, n, n, n, (array['owner', 'approver'])[n % 2 + 1], 'pending', '{}', 0, ${forever} from ${many}`
        yield* sql`
          insert into spec_agents_spend (tenant_id, owner_id, id, run_id, agent, step, provider, model, status,
            input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, created_at)
          select tenant_id, n, n, n, agent, 1, 'p', 'm', 'settled', 1, 1, 1, 1, n from ${many}`
        yield* sql`
          insert into spec_agents_conversations (tenant_id, owner_id, id, agent, metadata, is_listed, created_at, updated_at)
          select ${tenantId}, 'ada', n, 'desk', '{}', false, 0, 0 from generate_series(1, 3000) n`
        yield* sql`analyze`
        const read = yield* Effect.all({
          approvals: rowsReadBy(all(approvals.decidable([{ tool: "refund" }]))),
          spend: rowsReadBy(all(spend.totals({ scope: "tenant", since: 2990 }))),
          conversations: rowsReadBy(Effect.flatMap(conversations.list, ({ count }) => count)),
          begin: rowsReadBy(begin("next", "busy"))
        })
        expect(Object.entries(read).filter(([, rows]) => rows > 300)).toEqual([])
      }).pipe(asAda)
    )

    it.effect("an app's query gives the same values on either driver", () =>
      Effect.gen(function* () {
        const sql = yield* SqlClient
        const instant = new Date("2024-05-15T15:00:00.123Z")
        expect(
          yield* sql`
            select count(*) as count, array[1::int8] as counts, 1.50::numeric as price, date '2024-05-15' as day,
              timestamp '2024-05-15 15:00:00.123' as local, timestamptz '2024-05-15 17:00:00.123+02' as instant`
        ).toEqual([{ count: 1n, counts: [1n], price: "1.50", day: "2024-05-15", local: instant, instant }])
      })
    )
  })
})

const camelCase = { transformQueryNames: String.camelToSnake, transformResultNames: String.snakeToCamel }

const ownClients: Record<string, Layer.Layer<SqlClient, unknown>> = {
  PGlite: Layer.unwrap(Effect.map(snapshot, (loadDataDir) => PgliteClient.layer({ loadDataDir, ...camelCase }))),
  ...(serverUrl && {
    PostgreSQL: Layer.unwrap(
      Effect.map(throwawayUrl, (url) => PgClient.layer({ url: Redacted.make(url), ...camelCase }))
    )
  })
}

describe.each(Object.entries(ownClients))("an app's own %s client", (_, client) => {
  it.effect("may transform names, and still shares its transactions with the store", () =>
    Effect.gen(function* () {
      const sql = yield* SqlClient
      const { approvals, commit, connection, run, runs } = yield* started()
      const asked = approval("a", { arguments: { snake_case: 1, camelCase: 2 } })
      yield* Effect.flip(sql.withTransaction(Effect.andThen(commit({ step: step(1) }), Effect.fail("undo"))))
      yield* commit({ ...everything(1), message: calling(2, "call1"), approvals: [asked], leaseUntil: 0 })
      yield* approvals.decide("a", "approved", decision)

      expect(yield* runs.claim({ ...run, leaseUntil: forever })).toMatchObject({
        run: { conversationId: "chat", leaseUntil: forever, lastEventId: 3 },
        messages: [{ runId: "run" }, calling(2, "call1")],
        started: ["call1"],
        approvals: [{ arguments: asked.arguments, decision, expiresAt: forever }]
      })
      expect(connection).toBe(sql.transactionService)
      expect(yield* sql`select 1 as still_transformed`).toEqual([{ stillTransformed: 1 }])
    }).pipe(asAda, Effect.provide(Layer.provideMerge(Store.layerSql(), client)))
  )
})

describe.skipIf(!serverUrl)("layerPostgres", () => {
  it.effect("reads back a message past the driver's default limit", () =>
    Effect.gen(function* () {
      const { commit, conversations } = yield* started()
      yield* commit({ message: message(2, { message: says("x".repeat(17 * 2 ** 20)) }) })
      const [, stored] = yield* all(conversations.messages("chat"))
      expect(stored?.message.content.length).toBe(17 * 2 ** 20)
    }).pipe(asAda, Effect.provide(postgres.layer))
  )

  it.effect("gives each of two databases in one app its own Transactor", () =>
    Effect.gen(function* () {
      const memoMap = yield* Layer.makeMemoMap
      for (const url of [yield* throwawayUrl, yield* throwawayUrl]) {
        const services = yield* Layer.buildWithMemoMap(Store.layerPostgres({ url }), memoMap, yield* Effect.scope)
        expect(Context.get(services, Transactor).connection).toBe(Context.get(services, AgentStore).connection)
      }
    })
  )
})
