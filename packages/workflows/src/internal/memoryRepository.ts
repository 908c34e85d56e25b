import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Paging, Principal } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import type { Owner } from "#agent"
import { blockOf, type Entry, type ExecutionRecord, isOpen, type WorkflowRepository } from "./records.ts"

interface Row {
  record: ExecutionRecord
  isDue: boolean
  readonly entries: Map<string, Entry>
  /** The approvals whose end no pass has been woken for, by entry. */
  readonly watched: Map<string, string>
}

export const makeMemoryRepository: Effect.Effect<WorkflowRepository, never, AgentStore> = AgentStore.useSync(
  ({ approvals, outbox }): WorkflowRepository => {
    const rows = new Map<string, Row>()
    const keyed = new Map<string, Row>()

    const own = ({ id, tenantId }: Owner) =>
      Array.from(rows.values(), ({ record }) => record).filter(
        ({ owner }) => owner.id === id && owner.tenantId === tenantId
      )

    const change = (id: string, turn: number | undefined, apply: (row: Row) => Partial<ExecutionRecord> | undefined) =>
      Effect.sync(() => {
        const row = rows.get(id)
        const changes = row && isOpen(row.record) && (turn ?? row.record.turn) === row.record.turn && apply(row)
        if (changes) row.record = { ...row.record, ...changes, version: row.record.version + 1 }
        return Boolean(changes)
      })

    const isDue = Effect.fnUntraced(function* (row: Row) {
      const { record, isDue, watched } = row
      if (isDue || record.status !== "waiting") return isDue && isOpen(record)
      const now = yield* Clock.currentTimeMillis
      for (const [entryId, approvalId] of watched) {
        const approval = yield* approvals.get(approvalId).pipe(
          Effect.provideService(Principal, { ...record.owner }),
          Effect.catchTag(["NotFound", "NotPermitted"], () => Effect.undefined)
        )
        if (approval?.status !== "pending" || approval.expiresAt <= now) {
          watched.delete(entryId)
          row.isDue = true
        }
      }
      return row.isDue
    })

    return {
      create: (record, key) =>
        Effect.sync(() => {
          if (key !== undefined && keyed.has(key)) return false
          const row: Row = { record, isDue: true, entries: new Map(), watched: new Map() }
          rows.set(record.id, row)
          if (key !== undefined) keyed.set(key, row)
          return true
        }),
      byKey: (key) => Effect.sync(() => keyed.get(key)?.record),
      get: (id) => Effect.sync(() => rows.get(id)?.record),
      entries: (id) => Effect.sync(() => [...(rows.get(id)?.entries.values() ?? [])]),
      list: (owner) => ({
        count: Effect.sync(() => own(owner).length),
        slice: ({ offset, limit }) =>
          Effect.sync(() =>
            own(owner)
              .toReversed()
              .slice(offset, offset + limit)
          )
      }),
      search: (tenantId, { ownerId, workflow, status, since = -Infinity, until = Infinity }) => {
        const found = Array.from(rows.values(), ({ record }) => record).filter(
          (record) =>
            record.owner.tenantId === tenantId &&
            (ownerId ?? record.owner.id) === record.owner.id &&
            (workflow ?? record.workflow) === record.workflow &&
            (status === undefined || status === (blockOf(record) ? "blocked" : record.status)) &&
            record.createdAt >= since &&
            record.createdAt < until
        )
        return Paging.fromArray(found.toReversed())
      },
      running: (owner) => Effect.sync(() => own(owner).filter(({ status }) => status === "running").length),
      begin: (id) =>
        change(id, undefined, (row) => {
          row.isDue = false
          return { status: "running", turn: row.record.turn + 1, tries: row.record.tries + 1 }
        }).pipe(Effect.map((began) => (began ? rows.get(id)!.record : undefined))),
      renew: (id, turn) =>
        Effect.sync(() => {
          const record = rows.get(id)?.record
          return record?.turn === turn && isOpen(record)
        }),
      release: () => Effect.void,
      put: (id, turn, entry, notices = []) =>
        change(id, turn, ({ entries, watched }) => {
          entries.set(entry.id, entry)
          if (entry.approvalId === undefined) watched.delete(entry.id)
          else watched.set(entry.id, entry.approvalId)
          return { tries: 0 }
        }).pipe(Effect.tap((isPut) => Effect.forEach(isPut ? notices : [], outbox.add))),
      answer: (id, entry) =>
        change(id, undefined, (row) => {
          if (row.entries.get(entry.id)?.status !== "waiting") return undefined
          row.entries.set(entry.id, entry)
          row.isDue = true
          return { status: "running" }
        }),
      settle: (id, turn, state) =>
        change(id, turn, ({ isDue }) => ({
          ...state,
          status: isDue && state.status === "waiting" ? "running" : state.status,
          tries: 0
        })),
      due: Effect.suspend(() => Effect.filter([...rows.values()], isDue)).pipe(
        Effect.map((due) => due.map(({ record }) => record))
      ),
      blocked: Effect.sync(() => Array.from(rows.values(), ({ record }) => record).filter(blockOf))
    }
  }
)
