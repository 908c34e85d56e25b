import type { AiError } from "effect/ai/AiError"
import * as Prompt from "effect/ai/Prompt"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, Principal } from "effect-spec-agents"
import { ModelFailure } from "effect-spec-agents/models"
import { AgentStore } from "../../AgentStore.ts"
import type { Attachment } from "../../records/AttachmentRepository.ts"
import type { Capability, ModelReply } from "../../Capability.ts"
import type { RunError } from "../../RunError.ts"
import { pdfOf, textOf } from "./fileContent.ts"
import { attachmentIdOf, excessOf } from "./promptMessage.ts"

// Stored messages only refer to their files. Each request gets the bytes here, and a note where it cannot have them.

type Ids = ReadonlyArray<string>
type Services = AgentStore | CurrentPrincipal

/** What a model is given for a file, or why it is not. */
type Shown = ReadonlyArray<Prompt.UserMessagePart> | string

const gone = "it has been deleted"
const refusedByModel = "the model provider refused it; it may be damaged, too large or of a kind that it does not take"

const text = (text: string) => Prompt.makePart("text", { text })

const show = Effect.fnUntraced(function* ({ id, name, kind, mediaType, charset }: Attachment, bytes: Uint8Array) {
  const named = `name=${JSON.stringify(name)} type="${mediaType}"`
  // The id was drawn after the file was written, so the file cannot close its own fence.
  if (kind === "text")
    return [text(`<attachment-${id} ${named}>\n${yield* textOf(bytes, charset)}\n</attachment-${id}>`)]
  // Providers have rules of their own for a file's name, so the real one goes beside it.
  const file = kind === "pdf" ? { data: pdfOf(bytes), fileName: "attachment.pdf" } : { data: bytes }
  return [text(`<attachment-${id} ${named} />`), Prompt.makePart("file", { mediaType, ...file })]
})

/** Loads the files that fit in one request, newest first. */
const load = Effect.fnUntraced(function* (newestFirst: Ids, refused: Ids) {
  const { attachments } = yield* AgentStore
  const [all, taken] = [new Map<string, Shown>(), [] as Array<Attachment>]
  const one = Effect.fnUntraced(function* (id: string) {
    if (refused.includes(id)) return refusedByModel
    const file = yield* attachments.get(id)
    if (file.kind === "other")
      return "only text, PDF, PNG, JPEG, GIF and WebP can be read, and its content is none of these"
    if (excessOf([...taken, file])) return "newer files take up the room; the user can attach it again"
    taken.push(file)
    return yield* show(file, (yield* attachments.read(id)).bytes)
  })
  for (const id of newestFirst) {
    all.set(id, yield* Effect.orDie(Effect.catchTag(one(id), "NotFound", () => Effect.succeed(gone))))
  }
  return all
})

/** A file that was attached twice is shown once, in the later place. */
const resolve = (prompt: Prompt.Prompt, files: ReadonlyMap<string, Shown>, without: Ids): Prompt.Prompt => {
  const seen = new Set<string>()
  const partsFor = (part: Prompt.UserMessagePart): ReadonlyArray<Prompt.UserMessagePart> => {
    const id = attachmentIdOf(part)
    if (id === undefined || part.type !== "file") return [part]
    const shown = without.includes(id) ? refusedByModel : seen.has(id) ? "it is attached again later" : files.get(id)!
    seen.add(id)
    return typeof shown === "string"
      ? [
          text(
            `[The attachment ${JSON.stringify(part.fileName)} (${part.mediaType}, id ${id}) is not shown: ${shown}.]`
          )
        ]
      : shown
  }
  const messages = prompt.content
    .toReversed()
    .map((message) =>
      idsIn(message).length > 0 && message.role === "user"
        ? { ...message, content: message.content.flatMap(partsFor) }
        : message
    )
  return Prompt.fromMessages(messages.reverse())
}

const idsIn = (message: Prompt.Message | undefined): Ids =>
  message?.role === "user" ? message.content.flatMap((part) => attachmentIdOf(part) ?? []) : []

/**
 * The files to try without, after an error that they may have caused. Providers do not say which one they mean, so the
 * latest few are tried alone. The newest prompt keeps its files where the request is only too large: that is for
 * compaction to mend, or for its user to hear.
 */
const suspects = (error: AiError | RunError, sent: Ids, current: Ids): ReadonlyArray<Ids> => {
  const earlier = sent.filter((id) => !current.includes(id))
  const { code } = error._tag === "AiError" ? ModelFailure.of(error) : error
  const isTooLarge = code === "context_full" || code === "budget_exceeded"
  const isRefusal = error._tag === "AiError" && (code === "request_refused" || code === "content_filtered")
  const sets = isTooLarge
    ? [earlier.slice(0, 1), earlier]
    : isRefusal
      ? [...sent.slice(0, 3).map((id) => [id]), sent.filter((id) => current.includes(id)), earlier, sent]
      : []
  return [...new Map(sets.filter((ids) => ids.length > 0).map((ids) => [ids.join(), ids])).values()]
}

/** What a model has refused in a conversation, so that each step need not find out anew. Only ever a saving. */
const refusals = new Map<string, Ids>()

const remember = (key: string, ids: Ids): void => {
  refusals.delete(key)
  if (ids.length > 0) refusals.set(key, ids)
  if (refusals.size > 1000) refusals.delete(refusals.keys().next().value!)
}

const capability: Capability<Services> = {
  wrapModelCall: (next, request, run) => {
    const messages = request.prompt.content
    const prompts = messages.filter(({ role }) => role === "user")
    const ids = [...new Set(prompts.reverse().flatMap(idsIn))]
    if (ids.length === 0) return next(request)

    const current = idsIn(messages.findLast(({ role }) => role === "user"))
    const key = JSON.stringify([run.deps.user.tenantId, run.deps.user.id, run.conversationId, request.model])
    // A file that has just been attached gets another chance.
    const refused = (refusals.get(key) ?? []).filter((id) => !idsIn(messages.at(-1)).includes(id))

    const send = (files: ReadonlyMap<string, Shown>): ModelReply => {
      const sent = ids.filter((id) => typeof files.get(id) !== "string")
      let hasBegun = false
      const attempt = (without: Ids, keep: boolean): ModelReply =>
        Stream.mapArray(next({ ...request, prompt: resolve(request.prompt, files, without) }), (parts) => {
          if (!hasBegun) remember(key, keep ? [...refused, ...without] : refused)
          hasBegun = true
          return parts
        })
      const retry = (first: AiError | RunError, [without, ...rest]: ReadonlyArray<Ids>): ModelReply =>
        hasBegun || without === undefined
          ? Stream.fail(first)
          : // A budget may have room again tomorrow.
            Stream.catch(attempt(without, first._tag === "AiError"), (error) =>
              hasBegun || suspects(error, sent, []).length === 0 ? Stream.fail(error) : retry(first, rest)
            )
      return Stream.catch(attempt([], false), (error) => retry(error, suspects(error, sent, current)))
    }
    return Stream.unwrap(Effect.map(Effect.provideService(load(ids, refused), Principal, run.deps.user), send))
  }
}

/** Every agent has it. A run always has the store that it needs. */
export const attachedFiles = capability as Capability
