import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Principal } from "effect-spec-agents"
import { AgentStore, type Owner } from "effect-spec-agents/agent"
import { type Entry, type ExecutionRecord, isOpen, type WorkflowRepository } from "./records.ts"

interface Row {
  record: ExecutionRecord
  isDue: boolean
  readonly entries: Map<string, Entry>
}

export const makeMemoryRepository: Effect.Effect<WorkflowRepository, never, AgentStore> = AgentStore.useSync(
  ({ approvals }): WorkflowRepository => {
    const rows = new Map<string, Row>()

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

    const isDue = Effect.fnUntraced(function* ({ record, isDue, entries }: Row) {
      if (isDue || record.status !== "waiting") return isDue && isOpen(record)
      const now = yield* Clock.currentTimeMillis
      for (const { approvalId, status } of entries.values()) {
        if (approvalId === undefined || status !== "waiting") continue
        const approval = yield* approvals.get(approvalId).pipe(
          Effect.provideService(Principal, { ...record.owner }),
          Effect.catchTag(["NotFound", "NotPermitted"], () => Effect.undefined)
        )
        if (approval?.status !== "pending" || approval.expiresAt <= now) return true
      }
      return false
    })

    return {
      create: (record) => Effect.sync(() => void rows.set(record.id, { record, isDue: true, entries: new Map() })),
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
      running: (owner) => Effect.sync(() => own(owner).filter(({ status }) => status === "running").length),
      begin: (id) =>
        change(id, undefined, (row) => {
          row.isDue = false
          return { status: "running", turn: row.record.turn + 1, tries: row.record.tries + 1 }
        }).pipe(Effect.map((began) => (began ? rows.get(id)!.record : undefined))),
      put: (id, turn, entry) =>
        change(id, turn, ({ entries }) => {
          entries.set(entry.id, entry)
          return { tries: 0 }
        }),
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
      )
    }
  }
)
