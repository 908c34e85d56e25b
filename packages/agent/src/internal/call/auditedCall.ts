import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import { type CallJournal, type JournalledCall, Refusal } from "effect-spec-agents"
import { RunContext } from "effect-spec-agents/tools"
import type { Approval } from "../../records/Records.ts"
import { ownerOf, type Repositories } from "../../records/Repositories.ts"
import { appendOrLog, auditRecord } from "./auditRecords.ts"
import { sharesConnection } from "./keyedCall.ts"
import type { LocalHost } from "../process/localHost.ts"

type Dispatch = Parameters<CallJournal>[1]

const outcomeOf = (exit: Exit.Exit<unknown, unknown>, { spec }: JournalledCall): string => {
  if (Exit.isSuccess(exit)) return "ok"
  if (Cause.hasInterruptsOnly(exit.cause)) return "interrupted"
  const error = Cause.hasDies(exit.cause) ? undefined : Cause.squash(exit.cause)
  return Refusal.fromError(error, spec.definition.errors).error.code
}

/**
 * Records an attempt at a write outside a run. On the store's connection, a success is recorded in its transaction.
 * Any other end is recorded afterwards under the same id, so a commit that only seemed to fail keeps its record.
 */
export const auditedCall: (
  store: Repositories,
  local: LocalHost,
  call: JournalledCall,
  dispatch: Dispatch,
  attempt: (dispatch: Dispatch, onApproval: (approval: Approval) => void) => ReturnType<Dispatch>
) => ReturnType<Dispatch> = Effect.fnUntraced(function* (store, local, call, dispatch, attempt) {
  const [id, startedAt, context] = [crypto.randomUUID(), yield* Clock.currentTimeMillis, yield* Effect.context<never>()]
  const [run, shared] = [Context.getOrUndefined(context, RunContext), sharesConnection(store, call)]
  const { mask } = call.spec.definition
  let [decoded, approval, isReplay] = [undefined as Schema.Json | undefined, undefined as Approval | undefined, false]

  const record = (outcome: string) =>
    Effect.map(Clock.currentTimeMillis, (now) =>
      auditRecord(
        {
          id,
          owner: ownerOf(call.principal),
          ipAddress: call.call.ipAddress,
          transport: call.call.transport,
          place: run ? { runId: run.runId, agent: run.agent } : {},
          name: call.call.action,
          arguments: decoded ?? mask(call.arguments),
          outcome,
          approval,
          startedAt
        },
        now
      )
    )

  const observed: Dispatch = (host) => {
    if (host.isRehearsed) return dispatch(host)
    const { gate, beforeCommit, answer } = host
    isReplay = answer !== undefined
    const keep = (output: Schema.JsonObject) =>
      Effect.as(Effect.orDie(Effect.flatMap(record("ok"), store.audit.append)), output)
    return dispatch({
      ...host,
      gate: Effect.fnUntraced(function* (request) {
        // Masking copies them, so the service cannot change its record.
        decoded = mask(yield* request.arguments)
        return gate ? yield* gate(request) : request.needs === undefined
      }),
      beforeCommit: shared
        ? (output) => Effect.flatMap(beforeCommit?.(output) ?? Effect.succeed(output), keep)
        : beforeCommit
    })
  }

  const afterwards = Effect.fnUntraced(function* (exit: Exit.Exit<unknown, unknown>) {
    if (Exit.isSuccess(exit) && shared && !isReplay) return
    const ended = yield* record(outcomeOf(exit, call))
    const append = appendOrLog(store, Exit.isSuccess(exit) && isReplay ? { ...ended, replayed: true } : ended)
    const { connection } = store
    if (Exit.isSuccess(exit) || !Context.isKey(connection) || !context.mapUnsafe.has(connection.key))
      return yield* append
    // The caller's own transaction may yet roll back, and may hold the only connection until it does.
    yield* local.detach(Effect.setContext(append, Context.omit(connection)(context)))
  })

  return yield* Effect.onExit(
    Effect.suspend(() => attempt(observed, (found) => (approval = found))),
    afterwards
  )
})
