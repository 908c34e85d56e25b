import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { NotFound } from "effect-spec-agents"
import type { Attachment, AttachmentRepository } from "../../records/AttachmentRepository.ts"
import { currentOwner, type Scoped } from "../../records/Scoped.ts"
import { ensure, page } from "./state.ts"

interface Entry {
  readonly attachment: Attachment
  readonly bytes: Uint8Array
  /** The conversations that refer to it. */
  readonly uses: Set<string>
}

const isSame = (one: Uint8Array, other: Uint8Array) =>
  one.length === other.length && one.every((byte, at) => byte === other[at])

export interface MemoryAttachments {
  readonly repository: AttachmentRepository
  /** Deletes the attachments that only this conversation referred to. */
  readonly release: (conversationId: string) => Scoped<void>
}

export const makeMemoryAttachments = (): MemoryAttachments => {
  const owners = new Map<string, Map<string, Entry>>()

  const own = Effect.map(currentOwner, ({ tenantId, id }) =>
    ensure(owners, JSON.stringify([tenantId, id]), () => new Map())
  )

  const find = (id: string): Scoped<Entry, NotFound> =>
    Effect.flatMap(own, (entries) =>
      entries.has(id) ? Effect.succeed(entries.get(id)!) : new NotFound({ message: "There is no such attachment." })
    )

  const release = (conversationId: string) =>
    Effect.map(own, (entries) => {
      for (const [id, { uses }] of entries) if (uses.delete(conversationId) && uses.size === 0) entries.delete(id)
    })

  const repository: AttachmentRepository = {
    add: (file, given) =>
      Effect.zipWith(own, Clock.currentTimeMillis, (entries, createdAt) => {
        const bytes = [...entries.values()].find(({ bytes }) => isSame(bytes, given))?.bytes ?? new Uint8Array(given)
        const attachment = { ...file, size: bytes.length, createdAt }
        entries.set(file.id, { attachment, bytes, uses: new Set() })
        return attachment
      }),
    get: (id) => Effect.map(find(id), ({ attachment }) => attachment),
    read: (id) => Effect.map(find(id), ({ attachment, bytes }) => ({ attachment, bytes: bytes.slice() })),
    list: Effect.map(own, (entries) => page(Array.from(entries.values(), ({ attachment }) => attachment).reverse())),
    remove: (id) => Effect.zipWith(find(id), own, (_, entries) => void entries.delete(id)),
    attach: (conversationId, ids, append) =>
      Effect.flatMap(Effect.forEach(ids, find), (found) =>
        Effect.tap(append, () => Effect.sync(() => found.forEach(({ uses }) => uses.add(conversationId))))
      )
  }
  return { repository, release }
}
