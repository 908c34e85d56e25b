import * as Effect from "effect/Effect"
import { Paging } from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type { Owner } from "../../records/Records.ts"
import { currentOwner, type Scoped } from "../../records/Scoped.ts"
import type { Spend, SpendDimension, SpendRepository, SpendTotal } from "../../records/SpendRepository.ts"
import type { MemoryOutbox } from "./outbox.ts"
import { ensure } from "./state.ts"

interface Row {
  readonly owner: Owner
  spend: Spend
}

const dimensions: Record<SpendDimension, (row: Row) => string> = {
  day: ({ spend }) => new Date(spend.createdAt).toISOString().slice(0, 10),
  model: ({ spend }) => `${spend.provider}:${spend.model}`,
  agent: ({ spend }) => spend.agent,
  run: ({ spend }) => spend.runId,
  principal: ({ owner }) => owner.id
}

const sum = (rows: ReadonlyArray<Row>, by: ReadonlyArray<SpendDimension>): ReadonlyArray<SpendTotal> => {
  const totals = new Map<string, SpendTotal>()
  for (const row of rows) {
    const group = by.map((name) => [name, dimensions[name](row)])
    const key = JSON.stringify(group)
    const total = totals.get(key) ?? { calls: 0, unpricedCalls: 0, usage: Usage.zero, usd: 0 }
    totals.set(key, {
      ...Object.fromEntries(group),
      calls: total.calls + 1,
      unpricedCalls: total.unpricedCalls + Number(row.spend.usd === null),
      usage: Usage.sum(total.usage, row.spend.usage),
      usd: Math.round((total.usd + (row.spend.usd ?? 0)) * 1e9) / 1e9
    })
  }
  return [...totals.keys()].sort().map((key) => totals.get(key)!)
}

export interface MemorySpend {
  readonly repository: SpendRepository
  /** For a run's commit, which must not yield halfway. */
  readonly add: (owner: Owner, spend: Spend) => void
}

export const makeMemorySpend = (outbox: MemoryOutbox): MemorySpend => {
  const runs = new Map<string, Array<Row>>()
  const used = new Map<string, number>()
  const owners = new Map<string, Owner>()
  const reached = new Map<string, number>()
  /** What each reserved call holds, by account. */
  const held = new Map<Row, ReadonlyMap<string, number>>()

  const scoped = <A>(operation: (owner: Owner) => A): Scoped<A> => Effect.map(currentOwner, operation)
  const rowsOf = ({ tenantId, id }: Owner, runId: string) =>
    (runs.get(runId) ?? []).filter(({ owner }) => owner.tenantId === tenantId && owner.id === id)
  const charge = (id: string, amount: number) => used.set(id, (used.get(id) ?? 0) + amount)

  const add = (owner: Owner, spend: Spend): Row => {
    const row = { owner, spend }
    ensure(runs, spend.runId, () => []).push(row)
    return row
  }

  const repository: SpendRepository = {
    record: (spend) =>
      scoped((owner) => {
        if (!rowsOf(owner, spend.runId).some((row) => row.spend.id === spend.id)) add(owner, spend)
      }),

    reserve: (spend, holds) =>
      scoped((owner) => {
        const short = holds.filter(({ account, amount, limit }) => (used.get(account.id) ?? 0) + amount > limit)
        if (short.length > 0) return short.map(({ account }) => account.id)
        for (const { account, amount } of holds) {
          owners.set(account.id, account.owner)
          charge(account.id, amount)
        }
        held.set(add(owner, spend), new Map(holds.map(({ account, amount }) => [account.id, amount])))
        return []
      }),

    reached: ({ account, limit }, notice) =>
      Effect.flatMap(currentOwner, () => {
        if (reached.get(account.id) === limit) return Effect.void
        reached.set(account.id, limit)
        owners.set(account.id, account.owner)
        return outbox.repository.add(notice)
      }),

    settle: (spend, differences) =>
      scoped((owner) => {
        const row = rowsOf(owner, spend.runId).findLast((row) => row.spend.id === spend.id)
        if (!row) return
        row.spend = spend
        held.delete(row)
        for (const [id, difference] of differences) charge(id, difference)
      }),

    recover: (runId) =>
      scoped((owner) => {
        for (const row of rowsOf(owner, runId)) if (held.delete(row)) row.spend = { ...row.spend, status: "estimated" }
      }),

    balance: (id) =>
      scoped(() => ({
        used: used.get(id) ?? 0,
        reserved: [...held.values()].reduce((total, holds) => total + (holds.get(id) ?? 0), 0)
      })),

    fullest: ({ idStart, idEnd, limit }, count) =>
      scoped(({ tenantId }) =>
        [...owners]
          .filter(([id, owner]) => owner.tenantId === tenantId && id.startsWith(idStart) && id.endsWith(idEnd))
          .map(([id, owner]) => ({ ownerId: owner.id, used: used.get(id) ?? 0, isReached: reached.get(id) === limit }))
          .sort(
            (a, b) => Number(b.isReached) - Number(a.isReached) || b.used - a.used || (a.ownerId < b.ownerId ? -1 : 1)
          )
          .slice(0, count)
      ),

    ofRun: (runId) => scoped((owner) => rowsOf(owner, runId).map(({ spend }) => spend)),

    totals: ({ by = [], scope, since = -Infinity, until = Infinity }) =>
      scoped(({ tenantId, id }) => {
        const isVisible = (owner: Owner) => owner.tenantId === tenantId && (scope === "tenant" || owner.id === id)
        const counts = ({ status, createdAt }: Spend) =>
          status !== "reserved" && createdAt >= since && createdAt < until
        const rows = [...runs.values()].flat().filter(({ owner, spend }) => isVisible(owner) && counts(spend))
        return Paging.fromArray(sum(rows, by))
      })
  }
  return { repository, add }
}
