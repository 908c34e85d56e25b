import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { KeyRecord, Owner } from "../../records/Records.ts"
import type { KeyRepository } from "../../records/Repositories.ts"
import { currentOwner, type Scoped } from "../../records/Scoped.ts"

export interface MemoryKeys {
  readonly repository: KeyRepository
  /** `claim`, for an operation that must not yield. */
  readonly claim: (owner: Owner, now: number, record: KeyRecord) => boolean
}

export const makeMemoryKeys = (): MemoryKeys => {
  // As JSON text, so that no caller shares an answer with another. In the order claimed, which is that of expiry.
  const records = new Map<string, string>()
  const idOf = ({ tenantId, id }: Owner, key: string) => JSON.stringify([tenantId, id, key])

  const live = (id: string, now: number): KeyRecord | undefined => {
    const record = records.has(id) ? (JSON.parse(records.get(id)!) as KeyRecord) : undefined
    return record && record.expiresAt > now ? record : undefined
  }

  const claim: MemoryKeys["claim"] = (owner, now, record) => {
    const id = idOf(owner, record.key)
    if (live(id, now)) return false
    records.delete(id)
    records.set(id, JSON.stringify(record))
    return true
  }

  const scoped = <A>(operation: (owner: Owner, now: number) => A): Scoped<A> =>
    Effect.zipWith(currentOwner, Clock.currentTimeMillis, operation)

  const unanswered = (key: string, change: (id: string, record: KeyRecord) => unknown) =>
    scoped((owner, now) => {
      const record = live(idOf(owner, key), now)
      if (record && !record.answer) change(idOf(owner, key), record)
    })

  const repository: KeyRepository = {
    get: (key) =>
      scoped((owner, now) => {
        for (const id of records.keys()) {
          if (live(id, now)) break
          records.delete(id)
        }
        return live(idOf(owner, key), now)
      }),
    claim: (record) => scoped((owner, now) => claim(owner, now, record)),
    update: (key, change) => unanswered(key, (id, record) => records.set(id, JSON.stringify({ ...record, ...change }))),
    release: (key) => unanswered(key, (id) => records.delete(id))
  }
  return { repository, claim }
}
