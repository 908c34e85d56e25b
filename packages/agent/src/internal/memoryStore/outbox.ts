import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { NotFound } from "effect-spec-agents"
import type { Notice } from "../../records/Notice.ts"
import type { Delivery, OutboxRepository } from "../../records/OutboxRepository.ts"
import { type MemoryState, page } from "./state.ts"

export interface MemoryOutbox {
  readonly repository: OutboxRepository
  /** For an operation that must not yield halfway. */
  readonly add: (notice: Notice, now: number) => void
}

const tenantOf = ({ notice }: Delivery) => notice.data.tenantId ?? ""

export const makeMemoryOutbox = ({ scoped, tenants }: MemoryState): MemoryOutbox => {
  const destinations = new Map<string, { readonly types: ReadonlyArray<string>; readonly until: number }>()
  const deliveries = new Map<string, Delivery>()

  const put = (delivery: Delivery) => {
    deliveries.set(delivery.id, delivery)
    return delivery
  }

  const add: MemoryOutbox["add"] = (given, now) => {
    const { tenantId = "", ownerId, runId = "" } = given.data
    const run = tenants.get(tenantId)?.owners.get(ownerId)?.runs.get(runId)?.record
    if (given.type === "run.ended" && run?.master) return
    const data = { ...(run && Struct.pick(run, ["agent", "conversationId"])), ...given.data }
    const notice = { ...given, data } as Notice
    for (const [destination, { types, until }] of destinations) {
      if (until > now && types.includes(notice.type))
        put({ id: crypto.randomUUID(), destination, notice, attempts: 0, dueAt: now, createdAt: now })
    }
  }

  const repository: OutboxRepository = {
    subscribe: (destination, types, until) => Effect.sync(() => void destinations.set(destination, { types, until })),
    add: (notice) => Effect.map(Clock.currentTimeMillis, (now) => add(notice, now)),
    take: (name, limit, until) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...deliveries.values()]
          .filter(({ destination, dueAt = Infinity }) => destination === name && dueAt <= now)
          .sort((a, b) => a.dueAt! - b.dueAt!)
          .slice(0, limit)
          .map((delivery) => put({ ...delivery, attempts: delivery.attempts + 1, dueAt: until }))
      ),
    delivered: (id) => Effect.sync(() => void deliveries.delete(id)),
    failed: ({ id, attempts }, error, dueAt) =>
      Effect.sync(() => {
        const delivery = deliveries.get(id)
        if (delivery?.attempts === attempts)
          put({ ...Struct.omit(delivery, ["dueAt"]), error, ...(dueAt !== undefined && { dueAt }) })
      }),
    list: ({ status, destination }) =>
      scoped(({ owner }) => {
        const matches = (delivery: Delivery) =>
          tenantOf(delivery) === owner.tenantId &&
          (destination === undefined || delivery.destination === destination) &&
          (status === undefined || (status === "dead") === (delivery.dueAt === undefined))
        return Effect.succeed(page([...deliveries.values()].filter(matches)))
      }),
    revive: (id) =>
      scoped(({ owner, now }) => {
        const delivery = deliveries.get(id)
        return delivery && tenantOf(delivery) === owner.tenantId
          ? Effect.succeed(put({ ...delivery, attempts: 0, dueAt: now }))
          : Effect.fail(new NotFound({ message: "There is no such notification." }))
      })
  }
  return { repository, add }
}
