import * as Effect from "effect/Effect"
import type { CurrentPrincipal, NotFound } from "effect-spec-agents"
import type { AgentStore } from "effect-spec-agents/agent"
import { asOwner, orInternal } from "#agent"
import { digestOf } from "#kernel"

// Each of an overseer's reads is audited, so a screen that read on a timer would flood the log. It watches one of these
// digests instead, which tell only that something has changed.

type Store = AgentStore["Service"]

/** It changes when any conversation in the tenant is used or changes hands. */
export const tenantRevision = ({ oversight }: Store): Effect.Effect<string, never, CurrentPrincipal> =>
  Effect.flatMap(oversight.conversations({}), ({ slice }) => slice({ offset: 0, limit: 1, ordering: [] })).pipe(
    Effect.flatMap(([newest]) => digestOf(newest?.id ?? "", newest?.updatedAt ?? 0)),
    Effect.orDie
  )

/** It changes with each message, and when one of the conversation's runs waits or ends. */
export const conversationRevision = (
  { conversations, oversight }: Store,
  ownerId: string,
  id: string
): Effect.Effect<string, NotFound, CurrentPrincipal> =>
  Effect.gen(function* () {
    const length = yield* (yield* asOwner(ownerId, conversations.messages(id))).count
    const runs = yield* oversight.runs({ ownerId, conversationId: id })
    const newest = yield* runs.slice({ offset: 0, limit: 20, ordering: [] })
    return yield* digestOf(id, length, ...newest.map(({ status }) => status))
  }).pipe(orInternal, Effect.catchTag("NotPermitted", Effect.die))
