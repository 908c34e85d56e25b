import type * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ServiceValidationError } from "effect-spec-agents"
import type { Attachment, AttachmentRepository } from "../../records/AttachmentRepository.ts"
import { maxBytes } from "../../Attachments.ts"
import type { Scoped } from "../../records/Scoped.ts"
import type { UserPrompt } from "../../UserPrompt.ts"

const scheme = "attachment:"

/** The attachment that a stored part stands for, if it stands for one. */
export const attachmentIdOf = (part: Prompt.Part | Prompt.PartEncoded): string | undefined =>
  part.type === "file" && typeof part.data === "string" && part.data.startsWith(scheme)
    ? part.data.slice(scheme.length)
    : undefined

/** What one request to a model carries. A prompt's own files must fit, and earlier ones get the room that is left. */
const room = { files: 20, bytes: maxBytes, textBytes: 1024 * 1024 }

/** Which limit of a request these files are past, if any. */
export const excessOf = (files: ReadonlyArray<Attachment>): string | undefined => {
  const shown = files.filter(({ kind }) => kind !== "other")
  const sum = (some: ReadonlyArray<Attachment>) => some.reduce((total, { size }) => total + size, 0)
  if (shown.length > room.files) return `${room.files} files`
  if (sum(shown.filter(({ kind }) => kind === "text")) > room.textBytes) return "1 MiB of text"
  if (sum(shown) > room.bytes) return "20 MiB of files"
}

export interface CheckedPrompt {
  readonly text: string
  readonly ids: ReadonlyArray<string>
}

export const checkPrompt = (prompt: UserPrompt): Effect.Effect<CheckedPrompt, ServiceValidationError> => {
  const { text, attachments = [] }: Exclude<UserPrompt, string> =
    typeof prompt === "string" ? { text: prompt } : { ...prompt }
  if (!Array.isArray(attachments) || !attachments.every(Predicate.isString) || attachments.length > room.files) {
    return ServiceValidationError.at(["attachments"], `Expected at most ${room.files} ids of attachments.`)
  }
  return typeof text !== "string" || (text.trim() === "" && attachments.length === 0)
    ? ServiceValidationError.at(["prompt"], "Expected some text.")
    : Effect.succeed({ text, ids: [...new Set(attachments)] })
}

/** The message to store. Its files come first, which is where models read them best. */
export const toUserMessage: (
  attachments: AttachmentRepository,
  prompt: CheckedPrompt
) => Scoped<Prompt.UserMessageEncoded, ServiceValidationError> = Effect.fnUntraced(function* (
  attachments,
  { text, ids }
) {
  const files = yield* Effect.forEach(ids, (id, at) =>
    Effect.catchTag(attachments.get(id), "NotFound", () =>
      ServiceValidationError.at(["attachments", at], "There is no such attachment. Upload the file, and give its id.")
    )
  )
  const excess = excessOf(files)
  if (excess) {
    const message = `A prompt takes at most ${excess}. Attach less, or a part of the file.`
    return yield* ServiceValidationError.at(["attachments"], message, "too_large")
  }
  const parts = files.map(({ id, name, mediaType }): Prompt.FilePartEncoded => ({
    type: "file",
    mediaType,
    fileName: name.toWellFormed(),
    data: scheme + id
  }))
  return { role: "user", content: text === "" ? parts : [...parts, { type: "text", text }] }
})
