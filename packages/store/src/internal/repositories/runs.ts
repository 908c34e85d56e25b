import * as Effect from "effect/Effect"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Fragment } from "effect/sql/Statement"
import { Conflict } from "effect-spec-agents"
import { LeaseLost, type RunChange, type RunRecord, type RunRepository } from "#agent"
import { beginFirst, beginNext } from "./beginning.ts"
import { cancel, leavesNothing, wrapUp } from "./cancellation.ts"
import { fromText, toText } from "../query/columns.ts"
import { commitStatement, heldBy } from "./commit.ts"
import { dueRuns } from "./dueRuns.ts"
import { endLeasesOfGoneNodes } from "./goneNodes.ts"
import type { Presence } from "../connection/lifeline.ts"
import { claimKey } from "./keys.ts"
import { fence, isHeld, isOpen, lockConversation, lockIdleRuns, locksUnchanged, openStatuses } from "../query/locks.ts"
import { openRuns, shutOut } from "./openRuns.ts"
import { frequent } from "../query/prepared.ts"
import { renewals } from "./renewals.ts"
import { eventRows, type EventsRow, type Keyed, type MessageRow, messageRows, type RunRow, runRows } from "./rows.ts"
import { snapshot } from "./snapshot.ts"
import { type Caller, found, isInTransaction, own, scoped, transaction } from "../query/statements.ts"

const requireHeld = <Row>([row]: ReadonlyArray<Row>): Effect.Effect<Row, LeaseLost> =>
  row ? Effect.succeed(row) : Effect.fail(new LeaseLost())

export const makeRuns = (sql: SqlClient, leases: SqlClient, presence: Presence | undefined): RunRepository => {
  // Above READ COMMITTED, a lone commit would fail other runs' transactions with what it reads. Finding out once spares
  // the usual database two round trips a step.
  let strict: boolean | undefined
  const isStrict = Effect.gen(function* () {
    return (strict ??=
      (yield* sql`select 1 where current_setting('default_transaction_isolation') not like 'read %'`).length > 0)
  })

  /** For work that is one statement. */
  const alone = Effect.fnUntraced(function* <A, E>(statement: Effect.Effect<A, E>) {
    return yield* !(yield* isInTransaction(sql)) && (yield* isStrict) ? transaction(sql)(statement) : statement
  })

  const write = Effect.fnUntraced(function* (
    caller: Caller,
    run: Pick<RunRecord, "id" | "epoch">,
    change: RunChange,
    condition: Fragment = sql`true`
  ) {
    const onlyIf = (condition: Fragment) => commitStatement(sql, caller, run, change, condition)
    // A hand-over changes the conversation too, and last words race its next prompt. It is locked before its run.
    const locksRun =
      (change.leaseUntil !== undefined || change.state !== undefined) && !change.message?.becomes && !change.isLastWords
    if (locksRun) return yield* alone(onlyIf(condition))
    const ownRun = own(sql, caller, run.id)
    const written = yield* alone(onlyIf(sql`${locksUnchanged(sql, ownRun)} and ${condition}`))
    if (written.length > 0) return written
    // Someone may have changed the conversation without taking the run. A statement after the lock can tell.
    const locked = Effect.andThen(lockConversation(sql, ownRun), onlyIf(condition))
    return yield* (yield* isInTransaction(sql)) ? locked : transaction(sql)(locked)
  }, frequent)

  /** The name under which this node holds a run, where other nodes can tell that it is alive. */
  const holderUntil = (until: number, { now }: Caller) =>
    presence ? Effect.as(presence.stayFor(until - now), presence.node) : Effect.succeed(null)

  const noticeGoneNodes = presence ? endLeasesOfGoneNodes(sql, presence) : Effect.void

  const get = (caller: Caller, id: string) =>
    found("run", sql<RunRow>`select ${runRows.columns} from spec_agents_runs where ${own(sql, caller, id)}`).pipe(
      Effect.flatMap(runRows.decode)
    )

  return {
    begin: (run, prompt, requestKey) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const holder = yield* holderUntil(run.leaseUntil, caller)
          const begun = (run.opensConversation ? beginFirst : beginNext)(sql, caller, { ...run, holder }, prompt)
          if (!requestKey) return yield* run.opensConversation ? alone(begun) : transaction(sql)(begun)
          return yield* Effect.gen(function* () {
            if (yield* claimKey(sql, caller, requestKey)) return yield* begun
            return yield* new Conflict({ message: "The key is taken." })
          }).pipe(transaction(sql))
        })
      ),

    claim: ({ id, epoch, leaseUntil }) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          yield* fence(sql, own(sql, caller, id))
          const [run] = yield* sql<RunRow>`
            update spec_agents_runs set status = 'running', epoch = epoch + 1, lease_until = ${leaseUntil},
              holder = ${yield* holderUntil(leaseUntil, caller)}, holder_epoch = epoch + 1
            where ${own(sql, caller, id)} and epoch = ${epoch} and ${isOpen(sql)} and not ${isHeld(sql, caller)}
            returning ${runRows.columns}`
          if (!run) return yield* new LeaseLost()
          const others = sql`conversation_key = ${run.conversation_key} and key <> ${run.key} and status = 'running'`
          for (const other of yield* lockIdleRuns(sql, caller, others)) yield* shutOut(sql, other)
          return yield* snapshot(sql, run)
        }, transaction(sql))
      ),

    commit: (run, change) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          if (!change.state || change.isLastWords || openStatuses.includes(change.state.status))
            return yield* Effect.asVoid(requireHeld(yield* write(caller, run, change)))
          // Most runs leave nothing open, and end in one statement.
          if (!change.approvals?.length && (yield* write(caller, run, change, leavesNothing(sql))).length > 0) return
          yield* commitStatement(sql, caller, run, change).pipe(
            Effect.flatMap(requireHeld),
            Effect.flatMap((ended) => wrapUp(sql, ended)),
            transaction(sql)
          )
        })
      ),

    renew: renewals(sql, leases, presence),

    branch: (run, { id, agent }) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          const { tenant, owner, now } = caller
          const { key } = yield* requireHeld(
            yield* sql<Keyed>`select key from spec_agents_runs where ${heldBy(sql, caller, run)} for no key update`
          )
          yield* sql`
            insert into spec_agents_conversations
              (parent_key, tenant_id, owner_id, id, agent, metadata, is_listed, created_at, updated_at)
            values (${key}, ${tenant}, ${owner}, ${toText(id)}, ${toText(agent)}, '{}', false, ${now}, ${now})
            on conflict do nothing`
        }, transaction(sql))
      ),

    cancel: (id) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          yield* cancel(sql, own(sql, caller, id))
          return yield* get(caller, id)
        }, transaction(sql))
      ),

    get: (id) => scoped((caller) => get(caller, id)),

    open: openRuns(sql),

    hasResult: (id, callId) =>
      scoped(
        Effect.fnUntraced(function* (caller) {
          yield* lockConversation(sql, own(sql, caller, id))
          // Two statements: one that waited for the lock would still read from before the wait.
          const [run] = yield* sql<Pick<RunRow, "conversation_key">>`
            select conversation_key from spec_agents_runs where ${own(sql, caller, id)} for no key update`
          if (!run) return false
          const results = yield* sql`
            select 1 from spec_agents_messages
            where conversation_key = ${run.conversation_key} and call_id = ${toText(callId)} and run_id = ${toText(id)}`
          return results.length > 0
        }, transaction(sql))
      ),

    result: (id, callId) =>
      scoped((caller) =>
        sql<MessageRow>`
          select ${messageRows.columns} from spec_agents_messages
          where conversation_key = (select conversation_key from spec_agents_runs where ${own(sql, caller, id)})
            and call_id = ${toText(callId)}`.pipe(
          Effect.flatMap(messageRows.decodeAll),
          Effect.map(([message]) => message)
        )
      ),

    answered: (id, callIds) =>
      scoped((caller) =>
        sql<{ call_id: string }>`
          select call_id from spec_agents_messages
          where conversation_key = (select conversation_key from spec_agents_runs where ${own(sql, caller, id)})
            and call_id = any (${callIds.map(toText)}::text[])`.pipe(
          Effect.map((rows) => rows.map((row) => fromText(row.call_id)))
        )
      ),

    due: (query) => Effect.andThen(noticeGoneNodes, dueRuns(sql)(query)),

    events: (id, after) =>
      scoped((caller) =>
        sql<EventsRow>`
          select ${eventRows.columns} from spec_agents_events
          where run_key = (select key from spec_agents_runs where ${own(sql, caller, id)}) and last_id > ${after}
          order by last_id`.pipe(
          Effect.flatMap(eventRows.decodeAll),
          Effect.map((commits) => commits.flat().filter((event) => event.id > after))
        )
      )
  }
}
