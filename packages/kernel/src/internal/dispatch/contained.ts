import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { type Containment, refuseToReachOut } from "../containment.ts"
import { type Draft, isAsync } from "../declaration/draft.ts"
import type { Transactions } from "../../Transactor.ts"
import { attempt } from "./outcome.ts"

/**
 * A spec as a trial runs it. A stand-in takes the place of its outside call, or else of its service or selector. A
 * stage that would go past the `SqlClient` is refused. The checks, the gate and the presenter stay as they are.
 */
export const contained = (draft: Draft, transactions: Transactions, containment: Containment): Draft => {
  const { name, kind, lookup, service, outside } = draft
  const given = containment.standIns.get(name)
  const standIn = given && ((input: unknown) => attempt(() => given(input)))
  // The erased stages do not list the kernel's errors, which any of them may fail with.
  const refuse = () => refuseToReachOut(containment, name) as Effect.Effect<never>
  const isAllowed = containment.allowed.has(name)

  if (kind !== "service" && standIn) return { ...draft, lookup: standIn }
  // A plain `async` stage has no transaction to query in, so it has a client of its own.
  if (!isAllowed && isAsync(lookup)) return { ...draft, lookup: refuse }
  if (outside && (standIn || !isAllowed)) draft = { ...draft, outside: { ...outside, call: standIn ?? refuse } }
  else if (standIn) return { ...draft, service: ({ args }) => standIn(args) }
  if (isAllowed || !service) return draft

  const isOnSqlClient = draft.atomic === false || Context.isKey(transactions.connection)
  if (!isOnSqlClient || (isAsync(service) && !draft.inTransaction)) return { ...draft, service: refuse }
  if (draft.inTransaction) return draft
  return {
    ...draft,
    // An ORM's query starts when it is awaited, so one that a plain function gives can still be stopped.
    service: (subject) => {
      const work = service(subject)
      if (work instanceof Promise) work.catch(() => {})
      return Effect.isEffect(work) ? work : refuse()
    }
  }
}
