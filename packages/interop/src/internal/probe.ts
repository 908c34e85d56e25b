import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { CallJournal, DispatchHost, Refusal } from "effect-spec-agents"

const ProbeGate = Context.Reference<DispatchHost<never>["gate"]>("effect-spec-agents/ProbeGate", {
  defaultValue: () => undefined
})

/** A probe passes the journal by, so it neither asks for a stored approval nor uses one up. */
export const withProbes =
  (journal: CallJournal): CallJournal =>
  (call, dispatch) =>
    Effect.flatMap(ProbeGate, (gate) => (gate ? dispatch({ gate }) : journal(call, dispatch)))

/** Takes a call of a mount `withProbes` as far as the gate, and rolls it back. It succeeds if the call got there. */
export const probe = (call: Effect.Effect<unknown, Refusal.Refusal>): Effect.Effect<void, Refusal.Refusal> =>
  Effect.suspend(() => {
    let reached = false
    const gate = () =>
      Effect.sync(() => {
        reached = true
        return false
      })
    return call.pipe(
      Effect.provideService(ProbeGate, gate),
      Effect.catch((refusal) => (reached ? Effect.void : Effect.fail(refusal))),
      Effect.asVoid
    )
  })
