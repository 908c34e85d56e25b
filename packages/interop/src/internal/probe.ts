import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { AnySpec, CallJournal, DispatchHost, Refusal } from "effect-spec-agents"

const ProbeHost = Context.Reference<DispatchHost<Schema.JsonObject> | undefined>("effect-spec-agents/ProbeHost", {
  defaultValue: () => undefined
})

/** A probe passes the journal by, so it neither asks for a stored approval nor uses one up. */
export const withProbes =
  (journal: CallJournal): CallJournal =>
  (call, dispatch) =>
    Effect.flatMap(ProbeHost, (host) => (host ? dispatch(host) : journal(call, dispatch)))

/**
 * Takes a call of a mount `withProbes` as far as it goes without a yes, and succeeds if it got there. A service goes to
 * the gate and is rolled back. A selector stops before its lookup, which is the very thing that the user is asked about.
 */
export const probe = (
  { definition }: AnySpec,
  call: Effect.Effect<unknown, Refusal.Refusal>
): Effect.Effect<void, Refusal.Refusal> =>
  Effect.suspend(() => {
    let reached = false
    const gate = () =>
      Effect.sync(() => {
        reached = true
        return false
      })
    return call.pipe(
      Effect.provideService(ProbeHost, definition.kind === "service" ? { gate } : { answer: Effect.succeed({}) }),
      Effect.catch((refusal) => (reached ? Effect.void : Effect.fail(refusal))),
      Effect.asVoid
    )
  })
