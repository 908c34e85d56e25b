import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { AgentStore } from "../../AgentStore.ts"
import type { Offer } from "../../records/OfferRepository.ts"
import type { Repositories } from "../../records/Repositories.ts"
import type { ApprovableAgent } from "../blueprint/subAgents.ts"
import { canDecide, offersOf } from "./offers.ts"

const beatMillis = 5_000
const offerMillis = 3 * beatMillis

/** After an outage or a restart of all servers, the others need time to announce themselves again. */
const patienceMillis = 2 * beatMillis

const watch = Effect.fnUntraced(function* ({ approvals, offers }: Repositories, own: ReadonlyArray<Offer>) {
  const server = crypto.randomUUID()
  const announce = Effect.flatMap(Clock.currentTimeMillis, (now) => offers.announce(server, own, now + offerMillis))
  let goneSince = new Map<string, number>()

  const look = Effect.gen(function* () {
    const [before, now] = [goneSince, yield* Clock.currentTimeMillis]
    goneSince = new Map()
    const strange = (yield* approvals.kinds(own.map(({ agent }) => agent))).filter((kind) => !canDecide(own, kind))
    const others = strange.length > 0 ? yield* offers.current : []
    for (const kind of strange.filter((kind) => !canDecide(others, kind))) {
      const key = JSON.stringify(kind)
      const since = before.get(key) ?? now
      goneSince.set(key, since)
      if (now - since >= patienceMillis) yield* approvals.withdraw(kind)
    }
    yield* approvals.expire
  })

  const everyBeat = (work: typeof announce) =>
    work.pipe(
      Effect.catch(({ message }) => Effect.logWarning(`Approvals cannot be looked after just now. ${message}`)),
      Effect.delay(beatMillis),
      Effect.forever,
      Effect.forkScoped
    )

  // An offer that is not taken back runs out by itself.
  const leave = Effect.ignore(Effect.timeout(Effect.interruptible(offers.announce(server, [], 0)), "1 second"))
  yield* Effect.acquireRelease(Effect.ignore(announce), () => leave)
  yield* everyBeat(announce)
  yield* everyBeat(look)
})

/**
 * What a server of these agents does for their approvals until its Scope closes. It announces its tools, withdraws the
 * approvals that no server can decide any longer, and marks those that have lapsed. Layers that serve the same agents
 * share the work.
 */
export const watchApprovals: (
  agents: ReadonlyArray<ApprovableAgent<unknown>>
) => Effect.Effect<void, never, AgentStore | Scope> = Effect.fnUntraced(function* (agents) {
  const [store, own] = [yield* AgentStore, offersOf(agents)]
  yield* store.local.share(`approvals of ${JSON.stringify(own)}`, watch(store, own))
})
