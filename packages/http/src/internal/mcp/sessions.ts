import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { NotFound, type Principal } from "effect-spec-agents"

/** Whose each MCP session is. To anyone else, it does not exist. */
export interface Sessions {
  /** Records a new session, and gives the ids of those that must end to make room. */
  readonly open: (id: string, principal: Principal) => ReadonlyArray<string>
  /** Lets the owner use a session, and keeps it open for as long as the scope. */
  readonly use: (id: string, principal: Principal) => Effect.Effect<void, NotFound, Scope>
  readonly forget: (id: string) => void
}

const ownerOf = ({ id, tenantId }: Principal) => JSON.stringify([id, tenantId])

export const makeSessions = (capacity: number): Sessions => {
  // The least recently used comes first.
  const sessions = new Map<string, { readonly owner: string; requests: number }>()

  // Whoever holds a hundredth of the room gives up their own, so a flood from one principal cannot push out the rest.
  const surplus = (opener: string) => {
    if (sessions.size < capacity) return []
    const idle = [...sessions].filter(([, { requests }]) => requests === 0)
    const own = idle.filter(([, { owner }]) => owner === opener)
    return (own.length >= capacity / 100 ? own : idle).slice(0, sessions.size - capacity + 1).map(([id]) => id)
  }

  const enter = (id: string, principal: Principal) => {
    const session = sessions.get(id)
    if (session?.owner !== ownerOf(principal)) {
      return Effect.fail(new NotFound({ message: "There is no such session. Send initialize to start a new one." }))
    }
    session.requests++
    return Effect.succeed(session)
  }

  return {
    open: (id, principal) => {
      const owner = ownerOf(principal)
      const ended = surplus(owner)
      for (const old of ended) sessions.delete(old)
      sessions.set(id, { owner, requests: 0 })
      return ended
    },
    use: (id, principal) =>
      Effect.acquireRelease(
        Effect.suspend(() => enter(id, principal)),
        (session) =>
          Effect.sync(() => {
            session.requests--
            if (sessions.delete(id)) sessions.set(id, session)
          })
      ),
    forget: (id) => void sessions.delete(id)
  }
}
