import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { KeyRecord, type KeyRepository } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { type Caller, isInTransaction, own, scoped, sweep, transaction } from "../query/statements.ts"

type KeyRow = {
  readonly id: string
  readonly fingerprint: string
  readonly answer: string | null
  readonly lease_until: number
  readonly expires_at: number
}

const keyRow = ({ key, fingerprint, answer, leaseUntil, expiresAt }: KeyRecord): KeyRow => ({
  id: toText(key),
  fingerprint: toText(fingerprint),
  answer: answer ? JSON.stringify(answer) : null,
  lease_until: leaseUntil,
  expires_at: expiresAt
})

const keyRows = reader(KeyRecord, {
  table: "spec_agents_keys",
  key: ["key"],
  columns: "id, fingerprint, answer, lease_until, expires_at",
  toRecord: (row: KeyRow) => ({
    key: fromText(row.id),
    fingerprint: fromText(row.fingerprint),
    ...(row.answer !== null && { answer: JSON.parse(row.answer) }),
    leaseUntil: row.lease_until,
    expiresAt: row.expires_at
  })
})

/** The unique index makes it wait for another transaction's claim. */
export const claimKey = (sql: SqlClient, caller: Caller, record: KeyRecord): Effect.Effect<boolean, SqlError> => {
  const row = keyRow(record)
  return sql`
    insert into spec_agents_keys ${sql.insert({ ...row, tenant_id: caller.tenant, owner_id: caller.owner })}
    on conflict (id, tenant_id, owner_id) do update set ${sql.update(row, ["id"])}
    where spec_agents_keys.expires_at <= ${caller.now}
    returning 1`.pipe(Effect.map((rows) => rows.length > 0))
}

export const makeKeys = (sql: SqlClient, leases: SqlClient): KeyRepository => {
  const unanswered = (caller: Caller, key: string) => sql`${own(sql, caller, key)} and answer is null`

  const renewed = (caller: Caller, key: string, until: number) =>
    leases`
      update spec_agents_keys set lease_until = ${until}
      where key = (select key from spec_agents_keys where ${unanswered(caller, key)} for no key update skip locked)
      returning 1`.pipe(
      transaction(leases),
      Effect.match({ onFailure: () => false, onSuccess: (rows) => rows.length > 0 })
    )

  return {
    get: (key) =>
      scoped((caller) =>
        sql<KeyRow>`
          with swept as (${sweep(sql, "spec_agents_keys", sql`expires_at <= ${caller.now}`)})
          select ${keyRows.columns} from spec_agents_keys
          where ${own(sql, caller, key)} and expires_at > ${caller.now}`.pipe(
          Effect.flatMap(([row]) => (row ? keyRows.decode(row) : Effect.undefined)),
          transaction(sql)
        )
      ),

    claim: (record) => scoped((caller) => transaction(sql)(claimKey(sql, caller, record))),

    update: (key, change) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          if ("leaseUntil" in change && !(yield* isInTransaction(sql))) {
            if (yield* renewed(caller, key, change.leaseUntil)) return
          }
          const changed =
            "answer" in change ? { answer: JSON.stringify(change.answer) } : { lease_until: change.leaseUntil }
          yield* transaction(sql)(
            sql`update spec_agents_keys set ${sql.update(changed)} where ${unanswered(caller, key)}`
          )
        })
      ),

    release: (key) =>
      scoped((caller) =>
        sql`delete from spec_agents_keys where ${unanswered(caller, key)}`.pipe(Effect.asVoid, transaction(sql))
      )
  }
}
