import { describe, expect, layer } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Layer, Logger, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Conflict, Permission, Principal, RowSecurity, ServiceSpec, Transactor } from "effect-spec-agents"
import { Agent, Plan } from "effect-spec-agents/agent"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { SpecToolset } from "effect-spec-agents/tools"
import { databases } from "../../store/test/databases.ts"
import { orms, tables } from "./orms.ts"

const run = (text: string) => SqlClient.use((sql) => sql.unsafe(text))
const setUp = [
  ...tables,
  "alter table entries enable row level security",
  "create policy own on entries using (tenant = current_setting('app.tenant', true))",
  "grant all on entries to pg_monitor"
]
const empty = Effect.forEach(
  ["delete from entries", "delete from accounts", "insert into accounts values ('ada', 100)"],
  run
)
const ids = Effect.map(run("select id from entries order by id"), (rows) => rows.map(({ id }) => id))
const credit = Effect.map(run("select credit from accounts"), ([row]) => row.credit)

const later = () => {
  let resolve
  return { promise: new Promise((given) => (resolve = given)), resolve }
}

const serve = (service) => {
  class Work extends ServiceSpec<Work>()("work", {
    description: "Works.",
    presenter: Schema.Struct({ seen: Schema.optional(Schema.Array(Schema.Int)) })
  })
    .permissions(Permission.SignedIn)
    .service(() => Effect.map(service, (seen) => (Array.isArray(seen) ? { seen } : {}))) {}
  return Effect.provide(Work.dispatch({}), Work.layer)
}

describe.each(databases)("on $name", (database) => {
  const app = Layer.provideMerge(Layer.effectDiscard(Effect.forEach(setUp, run)), database.layer)
  layer(Layer.mergeAll(app, layerPrincipal("ada"), Logger.layer([])), { excludeTestServices: true })((it) => {
    for (const { name, use, add, find, account, setCredit, transaction, raw } of orms) {
      const rule = (title: string, body) =>
        it.effect(`${name}: ${title}`, () => Effect.andThen(empty, Effect.gen(body)))

      rule("a refusal undoes the call's writes, those of the ORM's own transaction too", function* () {
        const refused = use(async (db) => {
          await add(db, 1)
          await transaction(db, async (tx) => void (await add(tx, 2)))
          throw new Conflict()
        })
        expect([(yield* Effect.flip(serve(refused)))._tag, yield* ids]).toEqual(["Conflict", []])
      })

      for (const [where, around] of [
        ["in a call", serve],
        ["outside a call", (effect) => effect]
      ]) {
        rule(`${where}, a transaction that fails undoes only its own writes, beside others too`, function* () {
          const writing = (db, ...each) =>
            transaction(db, async (tx) => {
              for (const id of each) await add(tx, id)
            })
          yield* around(
            use(async (db) => {
              await add(db, 1)
              const ends = await Promise.allSettled([writing(db, 2, 3), writing(db, 4, 1), writing(db, 5)])
              expect(ends.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"])
            })
          )
          expect(yield* ids).toEqual([1, 2, 3, 5])
        })
      }

      rule("a write that a savepoint beside it took back is never reported as committed", function* () {
        /** Writes 1 while the savepoint that `nesting` opens around its argument is open. */
        const beside = (nesting, fails: boolean) =>
          Effect.suspend(() => {
            const [opened, written] = [later(), later()]
            const inner = async (tx) => {
              await add(tx, 2)
              opened.resolve()
              await written.promise
              if (fails) throw new Conflict()
            }
            const plain = use(async (db) => {
              await opened.promise
              await add(db, 1)
              written.resolve()
            })
            return serve(Effect.all([Effect.ignore(nesting(inner)), plain], { concurrency: 2, discard: true }))
          })
        const own = (inner) => use((db) => transaction(db, inner))
        const dispatched = (inner) => serve(use(inner))
        const deeper = (inner) => serve(Effect.ignore(own(inner)))
        for (const nesting of [own, dispatched, deeper]) {
          expect([(yield* Effect.exit(beside(nesting, true)))._tag, yield* ids]).toEqual(["Failure", []])
        }
        yield* beside(own, false)
        expect(yield* ids).toEqual([1, 2])
      })

      rule("a transaction that a caught error has aborted is not reported as committed", function* () {
        const swallowing = async (tx) => {
          await add(tx, 1)
          await Promise.allSettled([add(tx, 1)])
        }
        for (const work of [serve(use(swallowing)), use((db) => transaction(db, swallowing))]) {
          expect([(yield* Effect.exit(work))._tag, yield* ids]).toEqual(["Failure", []])
        }
      })

      rule("a deadlock is tried again from a clean state, from inside a savepoint too", function* () {
        let attempts = 0
        const deadlock = (db) => raw(db, "do $$ begin raise using errcode = '40P01'; end $$")
        yield* serve(
          use(async (db) => {
            await add(db, 1)
            if (++attempts === 1) await deadlock(db)
            else if (attempts === 2) await transaction(db, deadlock)
          })
        )
        expect([attempts, yield* ids]).toEqual([3, [1]])
      })

      rule("a db that outlives its call is refused, in another call too", function* () {
        let kept
        yield* serve(use(async (db) => void (kept = db)))
        const late = async () => {
          const ends = await Promise.allSettled([add(kept, 1), transaction(kept, (tx) => add(tx, 2))])
          expect(ends.map(({ status }) => status)).toEqual(["rejected", "rejected"])
        }
        yield* Effect.andThen(Effect.promise(late), serve(use(late)))
        expect(yield* ids).toEqual([])
      })

      rule("an interrupted call writes nothing, though its function goes on", function* () {
        const [written, goOn, ended] = [Deferred.makeUnsafe(), later(), later()]
        const call = use(async (db) => {
          await add(db, 1)
          Deferred.doneUnsafe(written, Exit.void)
          await goOn.promise
          ended.resolve(await Promise.allSettled([add(db, 2)]))
        })
        const fiber = yield* Effect.forkChild(serve(call))
        yield* Effect.andThen(Deferred.await(written), Fiber.interrupt(fiber))
        goOn.resolve()
        expect([yield* Effect.promise(() => ended.promise), yield* ids]).toMatchObject([[{ status: "rejected" }], []])
      })

      // PGlite has one transaction at a time.
      if (database.name !== "PGlite") {
        rule("lookups that two calls make in one tick each run in their own transaction", function* () {
          const [met, dbs] = [later(), []]
          const call = (id: number) =>
            use(async (db) => {
              await add(db, id)
              dbs[id] = db
              // The later call makes and awaits the lookups of both.
              if (dbs[0] && dbs[1])
                met.resolve(Promise.all(dbs.map((each) => Promise.all([find(each, 0), find(each, 1)]))))
              return (await met.promise)[id].map((row) => row?.id)
            })
          const { transact } = yield* Transactor
          expect(yield* Effect.all([transact(call(0)), transact(call(1))], { concurrency: 2 })).toEqual([
            [0, undefined],
            [undefined, 1]
          ])
        })
      }

      rule("row security holds for calls that run at once, with a hook that uses the ORM", function* () {
        const Tenancy = RowSecurity.layer(({ principal }) =>
          use(async (db) => {
            await raw(db, `set local app.tenant = '${principal.tenantId}'`)
            await raw(db, "set local role pg_monitor")
          })
        )
        const as = (tenantId: string, body) =>
          Effect.provide(serve(use(body)), [Tenancy, Principal.layer({ id: "ada", tenantId })], { local: true })
        yield* run("insert into entries values (1, 'a'), (2, 'b')")
        const seen = async (db) =>
          (await Promise.all([find(db, 1), find(db, 2)])).flatMap((row) => (row ? [row.id] : []))
        const calls = ["a", "b", "c", "b", "a"].map((tenant) => as(tenant, seen))
        expect((yield* Effect.all(calls, { concurrency: "unbounded" })).map(({ seen }) => seen)).toEqual([
          [1],
          [2],
          [],
          [2],
          [1]
        ])
        expect((yield* Effect.exit(as("a", (db) => add(db, 3, "b"))))._tag).toBe("Failure")
        yield* as("a", (db) => transaction(db, async (tx) => void (await add(tx, 4, "a"))))
        expect(yield* ids).toEqual([1, 2, 4])
      })

      class Charge extends ServiceSpec<Charge>()("charge", {
        description: "Charges.",
        reads: { cents: Schema.Int },
        presenter: Schema.Struct({ credit: Schema.Int })
      })
        .instance(() => use((db) => account(db, "ada")))
        .permissions(Permission.SignedIn)
        .preview()
        .service(({ args, instance }) =>
          use(async (db) => {
            await setCredit(db, "ada", instance.credit - args.cents)
            return account(db, "ada")
          })
        ) {}
      const charge = (cents: number) => ({ name: "charge", arguments: { cents } })

      /** The changes that a person is shown, and the credit before and after they approve. */
      const approving = (calls, capabilities = []) =>
        Effect.gen(function* () {
          const clerk = Agent.make("clerk", { toolsets: [SpecToolset.make({ charge: Charge })], capabilities })
          const { approvals, runId } = yield* clerk.handle("Charge.")
          const shown = approvals[0].preview.changes.map(({ before, after }) =>
            [before.credit, after.credit].join(" to ")
          )
          const before = yield* credit
          yield* Effect.andThen(clerk.decide(approvals[0].id, { approve: true }), clerk.resume(runId))
          return [shown, before, yield* credit]
        }).pipe(Effect.provide([Charge.layer, scriptedModel([{ calls }, "Done."]).layer]))

      rule("a preview is rolled back, and the approved call writes once", function* () {
        expect(yield* approving([charge(30)])).toEqual([["100 to 70"], 100, 70])
      })

      rule("a plan's steps see each other, and commit together", function* () {
        const calls = [charge(1), charge(2), { name: "apply_plan" }]
        expect(yield* approving(calls, [Plan.make()])).toEqual([["100 to 99", "99 to 97"], 100, 97])
      })
    }
  })
})
