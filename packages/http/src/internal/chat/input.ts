import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Schema from "effect/Schema"
import { type Issue, type KernelError, ServiceValidationError } from "effect-spec-agents"
import type { BodyError } from "../body.ts"
import type { Answer } from "../thread/approvals.ts"
import { type FileFields, readContent, stringAt } from "../thread/content.ts"
import { checkSize, decode, optional, readWithHistory, threadIdAt } from "../thread/request.ts"
import type { Prompt } from "../thread/runs.ts"

const Message = Schema.Struct({ id: Schema.String, role: Schema.String, parts: Schema.Array(Schema.Unknown) })

const Envelope = Schema.Struct({
  messages: optional(Schema.Array(Schema.Unknown)),
  // What the SDK's guide has a client post where the server keeps the history.
  message: Schema.optionalKey(Schema.Unknown),
  trigger: optional(Schema.String),
  messageId: optional(Schema.String)
})

const PostedPart = Schema.Struct({
  type: Schema.String,
  toolCallId: optional(Schema.String),
  state: optional(Schema.String),
  approval: optional(
    Schema.Struct({
      id: Schema.String,
      approved: optional(Schema.Boolean),
      reason: optional(Schema.String),
      isAutomatic: optional(Schema.Boolean)
    })
  )
})
export type PostedPart = typeof PostedPart.Type

/** A reply that a client wants to go on with, as the client has it. */
export interface PostedReply {
  readonly id: string
  readonly parts: ReadonlyArray<PostedPart>
  readonly answers: ReadonlyArray<Answer>
}

/** The part of a request that counts: one message. */
export type Input = { readonly chatId: string } & (
  | { readonly prompt: Prompt; readonly isRetry: boolean; readonly reply?: undefined }
  | { readonly reply: PostedReply }
)

export const readChatId: (value: unknown) => Effect.Effect<string, KernelError> = threadIdAt("id")

/** Other parts, such as an app's own data, are not for the model. */
const fieldsOf = (part: unknown): FileFields | undefined => {
  if (stringAt(part, "type") !== "file") return undefined
  const url = stringAt(part, "url")
  const id = /(?:^|\/)attachments\/([\w-]{1,100})$/.exec(url?.startsWith("data:") ? "" : (url ?? ""))?.[1]
  return { url, id, mimeType: stringAt(part, "mediaType"), filename: stringAt(part, "filename") }
}

const answerOf = ({ state, approval }: PostedPart): ReadonlyArray<Answer> => {
  if (state !== "approval-responded" || typeof approval?.approved !== "boolean" || approval.isAutomatic) return []
  return [{ id: approval.id, approve: approval.approved, ...(approval.reason && { reason: approval.reason }) }]
}

// A client posts back the tools' outputs and previews, which are not held to the depth of arguments.
const extraLevels = 96

export const readInput: (maxBodyBytes: number) => Effect.Effect<Input, BodyError | KernelError, HttpServerRequest> =
  Effect.fnUntraced(function* (maxBodyBytes) {
    const body = yield* readWithHistory(maxBodyBytes, extraLevels)
    const chatId = yield* readChatId(body["id"])
    const { messages, message, trigger, messageId } = yield* decode(Envelope, body, [])
    const isRetry = trigger === "regenerate-message"
    const all = messages ?? [message]
    // An answer to an approval names its reply, which need not be the last message.
    const named = messageId && !isRetry ? all.findLastIndex((posted) => stringAt(posted, "id") === messageId) : -1
    const at = named >= 0 ? named : all.length - 1
    const path: Issue["path"] = messages ? ["messages", at] : ["message"]
    const role = stringAt(all[at], "role")
    if (role !== "user" && role !== "assistant") {
      return yield* ServiceValidationError.at(
        ["messages"],
        "Expected a user's message at the end, or a reply to go on with."
      )
    }

    const { id, parts } = yield* decode(Message, all[at], path)
    const partsPath = [...path, "parts"]
    if (role === "user") {
      const content = yield* readContent(parts, partsPath, fieldsOf)
      yield* checkSize({ ...body, messages: null, message: [id, content.text] }, { count: 0, path })
      return { chatId, prompt: { id, ...content }, isRetry }
    }
    const posted = yield* decode(Schema.Array(PostedPart), parts, partsPath)
    const answers = posted.flatMap(answerOf)
    yield* checkSize({ ...body, messages: null, message: [id, answers] }, { count: answers.length, path: partsPath })
    return { chatId, reply: { id, parts: posted, answers } }
  })
