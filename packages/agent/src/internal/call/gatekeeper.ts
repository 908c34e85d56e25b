import * as Cause from "effect/Cause"
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { Principal, Refusal } from "effect-spec-agents"
import { RunContext } from "effect-spec-agents/tools"
import { errorOf, type Gatekeeper, type Write } from "#kernel"
import type { Repositories } from "../../records/Repositories.ts"
import { ownerOf } from "../../records/Scoped.ts"
import type { LocalState } from "../process/localState.ts"
import { appendOrLog } from "./auditRecords.ts"
import { type Answer, serveRequest } from "./request.ts"
import { Trail } from "./trail.ts"

const outcomeOf = ({ definition }: Write, { mayHaveWritten }: Trail, cause: Cause.Cause<unknown>): string => {
  if (Cause.hasInterruptsOnly(cause)) return mayHaveWritten ? "outcome_unknown" : "interrupted"
  return Refusal.fromError(errorOf(cause), definition.errors).error.code
}

/**
 * The kernel's `Gatekeeper` on a store. On the store's connection, a success is audited in its transaction. Any other
 * end is audited afterwards under the same id, so a commit that only seemed to fail keeps its record.
 */
export const makeGatekeeper = (store: Repositories, local: LocalState): Gatekeeper =>
  Effect.fnUntraced(function* (write) {
    const [clock, context] = [yield* Clock, yield* Effect.context<never>()]
    const [{ principal, call }, run] = [write, Context.getOrUndefined(context, RunContext)]
    const trail = new Trail({
      owner: ownerOf(principal),
      ipAddress: call.ipAddress,
      transport: call.transport,
      place: run ? { runId: run.runId, agent: run.agent } : {},
      name: call.action,
      sent: write.arguments,
      mask: write.definition.mask,
      newId: () => crypto.randomUUID(),
      now: () => clock.currentTimeMillisUnsafe()
    })

    const audit = (exit: Exit.Exit<Answer, unknown>) => {
      if (Exit.isSuccess(exit) && exit.value.how === "stored") return Effect.void
      const [record] = trail.close(Exit.isSuccess(exit) ? "ok" : outcomeOf(write, trail, exit.cause))
      const isReplay = Exit.isSuccess(exit) && exit.value.how === "replayed"
      // A read can still be kept from its caller.
      if (Exit.isSuccess(exit) && write.definition.kind !== "service") return Effect.orDie(store.audit.append(record!))
      const append = appendOrLog(store, isReplay ? { ...record!, replayed: true } : record!)
      const { connection } = store
      if (Exit.isSuccess(exit) || !Context.isKey(connection) || !context.mapUnsafe.has(connection.key)) return append
      // The caller's own transaction may yet roll back, and may hold the only connection until it does.
      return local.detach(Effect.setContext(append, Context.omit(connection)(context)))
    }

    trail.begin()
    const served = Effect.provideService(serveRequest(store, write, trail), Principal, principal)
    return (yield* Effect.onExit(served, audit)).output
  })
