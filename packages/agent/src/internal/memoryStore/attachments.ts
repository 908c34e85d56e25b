import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { NotFound } from "effect-spec-agents"
import type { Attachment, AttachmentRepository } from "../../records/AttachmentRepository.ts"
import { type ConversationRepository, currentOwner, type Scoped } from "../../records/Repositories.ts"

interface Entry {
  readonly attachment: Attachment
  readonly bytes: Uint8Array
  /** The conversations that refer to it. */
  readonly uses: Set<string>
}

const isSame = (one: Uint8Array, other: Uint8Array) =>
  one.length === other.length && one.every((byte, at) => byte === other[at])

/** It also makes `conversations.remove` take a conversation's attachments along, as a database's trigger would. */
export const makeMemoryAttachments = (conversations: ConversationRepository): AttachmentRepository => {
  const owners = new Map<string, Map<string, Entry>>()

  const own = Effect.map(currentOwner, ({ tenantId, id }) => {
    const key = JSON.stringify([tenantId, id])
    return owners.get(key) ?? owners.set(key, new Map()).get(key)!
  })

  const find = (id: string): Scoped<Entry, NotFound> =>
    Effect.flatMap(own, (entries) =>
      entries.has(id) ? Effect.succeed(entries.get(id)!) : new NotFound({ message: "There is no such attachment." })
    )

  const { remove } = conversations
  const release = (conversationId: string) =>
    Effect.map(own, (entries) => {
      for (const [id, { uses }] of entries) if (uses.delete(conversationId) && uses.size === 0) entries.delete(id)
    })
  Object.assign(conversations, { remove: (id: string) => Effect.andThen(remove(id), release(id)) })

  return {
    add: (file, given) =>
      Effect.zipWith(own, Clock.currentTimeMillis, (entries, createdAt) => {
        const bytes = [...entries.values()].find(({ bytes }) => isSame(bytes, given))?.bytes ?? new Uint8Array(given)
        const attachment = { ...file, size: bytes.length, createdAt }
        entries.set(file.id, { attachment, bytes, uses: new Set() })
        return attachment
      }),
    get: (id) => Effect.map(find(id), ({ attachment }) => attachment),
    read: (id) => Effect.map(find(id), ({ attachment, bytes }) => ({ attachment, bytes: bytes.slice() })),
    list: Effect.map(own, (entries) => {
      const rows = Array.from(entries.values(), ({ attachment }) => attachment).reverse()
      return {
        count: Effect.succeed(rows.length),
        slice: ({ offset, limit }) => Effect.sync(() => rows.slice(offset, offset + limit))
      }
    }),
    remove: (id) => Effect.zipWith(find(id), own, (_, entries) => void entries.delete(id)),
    attach: (conversationId, ids, append) =>
      Effect.flatMap(Effect.forEach(ids, find), (found) =>
        Effect.tap(append, () => Effect.sync(() => found.forEach(({ uses }) => uses.add(conversationId))))
      )
  }
}
