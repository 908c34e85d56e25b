import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Struct from "effect/Struct"
import {
  nextAfterReplacing,
  type Routine,
  type RoutineRepository,
  tooManyRoutines
} from "../../records/RoutineRepository.ts"
import type { Owner } from "../../records/Records.ts"
import { copy } from "./jsonCopy.ts"
import type { MemoryOutbox } from "./outbox.ts"
import { find, type MemoryState, recordOf, records } from "./state.ts"

interface Entry {
  record: Routine
  /** Its `nextAt`, or later while a taker has it. */
  dueAt?: number | undefined
}

const setNext = (entry: Entry, nextAt: number | undefined): Routine => {
  entry.dueAt = nextAt
  return (entry.record = { ...Struct.omit(entry.record, ["nextAt"]), ...(nextAt !== undefined && { nextAt }) })
}

export const makeMemoryRoutines = ({ scoped }: MemoryState, outbox: MemoryOutbox): RoutineRepository => {
  const entries = new Map<string, Entry>()
  const own = (owner: Owner) => new Map([...entries].filter(([, { record }]) => Equal.equals(record.owner, owner)))
  const withOwn = <A>(id: string, use: (entry: Entry) => Effect.Effect<A>) =>
    scoped(({ owner }) => find(own(owner), id, "routine", use))

  return {
    save: (routine, most) =>
      scoped(({ owner, now }) => {
        const others = [...own(owner).values()]
        const entry = others.find(({ record }) => record.name === routine.name)
        if (entry) {
          const nextAt = nextAfterReplacing(entry.record, routine)
          entry.record = { ...entry.record, ...copy(Struct.pick(routine, ["cron", "timeZone", "task"])) }
          return Effect.succeed(setNext(entry, nextAt))
        }
        if (others.length >= most) return Effect.fail(tooManyRoutines(most))
        const record = { ...copy(routine), owner, createdAt: now }
        entries.set(record.id, { record, dueAt: record.nextAt })
        return Effect.succeed(record)
      }),
    get: (id) => withOwn(id, recordOf),
    all: scoped(({ owner }) => Effect.succeed(records(own(owner).values()).sort((a, b) => (a.name < b.name ? -1 : 1)))),
    setNext: (id, nextAt) => withOwn(id, (entry) => Effect.succeed(setNext(entry, nextAt))),
    remove: (id) => withOwn(id, () => Effect.succeed(void entries.delete(id))),
    take: ({ kind, targets, dueBy, limit, until }) =>
      Effect.sync(() => {
        const due = [...entries.values()]
          .filter(
            ({ record: { task }, dueAt = Infinity }) =>
              task.kind === kind && targets.includes(task.target) && dueAt <= dueBy
          )
          .slice(0, limit)
        for (const entry of due) entry.dueAt = until
        return due.map(({ record }) => ({ ...record, nextAt: record.nextAt! }))
      }),
    fired: (id, firing, nextAt, notices) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        const entry = entries.get(id)
        if (!entry || firing.at <= (entry.record.last?.at ?? -Infinity)) return
        entry.record = { ...entry.record, last: firing }
        if (entry.record.nextAt === firing.at) setNext(entry, nextAt)
        for (const notice of notices) outbox.add(notice, now)
      })
  }
}
