import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import { type DueRoutine, nextAfterReplacing, Routine, type RoutineRepository, tooManyRoutines } from "#agent"
import { fromText, toText } from "../query/columns.ts"
import { reader } from "../query/reader.ts"
import { type Caller, found, own, scoped, standalone, transaction } from "../query/statements.ts"
import { insertNotices } from "./outbox.ts"

interface Row {
  readonly tenant_id: string
  readonly owner_id: string
  readonly id: string
  readonly name: string
  readonly body: string
  readonly next_at: number | null
  readonly firing: string | null
  readonly created_at: number
}

const { columns, decode, decodeAll, decodeSound } = reader(Routine, {
  table: "spec_agents_routines",
  key: ["key"],
  columns: "tenant_id, owner_id, id, name, body, next_at, firing, created_at",
  toRecord: (row: Row) => ({
    id: fromText(row.id),
    owner: { tenantId: fromText(row.tenant_id), id: fromText(row.owner_id) },
    name: fromText(row.name),
    ...JSON.parse(row.body),
    ...(row.next_at !== null && { nextAt: row.next_at }),
    ...(row.firing !== null && { last: JSON.parse(row.firing) }),
    createdAt: row.created_at
  })
})

export const makeRoutines = (sql: SqlClient): RoutineRepository => {
  const all = ({ tenant, owner }: Caller, lock = "") =>
    sql<Row>`
      select ${columns} from spec_agents_routines where tenant_id = ${tenant} and owner_id = ${owner}
      order by name ${sql.literal(lock)}`.pipe(Effect.flatMap(decodeAll))

  return {
    save: ({ id, name, nextAt, ...body }, most) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          // The rows that two writers would add cannot be locked, so they take turns by name.
          const turn = JSON.stringify(["spec_agents_routines", caller.tenant, caller.owner])
          yield* sql`select 1 from pg_advisory_xact_lock(hashtextextended(${turn}, 0))`
          const others = yield* all(caller, "for no key update")
          const before = others.find((other) => other.name === name)
          if (!before && others.length >= most) return yield* tooManyRoutines(most)
          const next = (before ? nextAfterReplacing(before, { ...body, nextAt }) : nextAt) ?? null
          const { kind, target } = body.task
          const row = { kind, target: toText(target), body: JSON.stringify(body), next_at: next, due_at: next }
          const fixed = { tenant_id: caller.tenant, owner_id: caller.owner, id: toText(id), name: toText(name) }
          const [saved] = yield* sql<Row>`
            insert into spec_agents_routines ${sql.insert({ ...fixed, ...row, created_at: caller.now })}
            on conflict (tenant_id, owner_id, name) do update set ${sql.update(row)} returning ${columns}`
          return yield* decode(saved!)
        }, transaction(sql))
      ),

    get: (id) =>
      scoped((caller) =>
        found("routine", sql<Row>`select ${columns} from spec_agents_routines where ${own(sql, caller, id)}`).pipe(
          Effect.flatMap(decode)
        )
      ),

    all: scoped((caller) => all(caller)),

    setNext: (id, nextAt) =>
      scoped((caller) =>
        found(
          "routine",
          sql<Row>`
            update spec_agents_routines
            set next_at = ${nextAt ?? null}::float8, due_at = ${nextAt ?? null}::float8, is_abandoned = false
            where ${own(sql, caller, id)} returning ${columns}`
        ).pipe(Effect.flatMap(decode))
      ),

    remove: (id) =>
      scoped((caller) =>
        Effect.asVoid(found("routine", sql`delete from spec_agents_routines where ${own(sql, caller, id)} returning 1`))
      ),

    take: ({ kind, targets, dueBy, limit, until }) =>
      standalone(sql<Row>`
        update spec_agents_routines set due_at = ${until}
        where key = any (array(
          select due.key from unnest(${targets.map(toText)}::text[]) as served (name), lateral (
            select key, due_at from spec_agents_routines
            where kind = ${kind} and target = served.name and due_at <= ${dueBy}
            order by due_at limit ${limit} for update skip locked) due
          order by due.due_at limit ${limit}))
        returning ${columns}`).pipe(
        Effect.flatMap(decodeSound),
        Effect.map((routines) => routines.filter((routine): routine is DueRoutine => routine.nextAt !== undefined))
      ),

    fired: Effect.fnUntraced(function* (id, firing, nextAt, notices) {
      const [isSameTime, next] = [sql`next_at = ${firing.at}`, sql`${nextAt ?? null}::float8`]
      yield* standalone(sql`
        with fired as (
          update spec_agents_routines
          set fired_at = ${firing.at}, firing = ${JSON.stringify(firing)}, is_abandoned = ${nextAt === undefined},
            next_at = case when ${isSameTime} then ${next} else next_at end,
            due_at = case when ${isSameTime} then ${next} else due_at end
          where id = ${toText(id)} and (fired_at is null or fired_at < ${firing.at}) returning 1)
        ${insertNotices(sql, notices, yield* Clock.currentTimeMillis, sql`exists (select from fired)`)}`)
    })
  }
}
