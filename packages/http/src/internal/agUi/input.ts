import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Schema from "effect/Schema"
import type { KernelError, ServiceValidationError } from "effect-spec-agents"
import type { BodyError } from "../body.ts"
import type { Answer } from "../thread/approvals.ts"
import { checkSize, decode, optional, readWithHistory, threadIdAt } from "../thread/request.ts"
import type { Prompt } from "../thread/runs.ts"
import { contentOf } from "./content.ts"

/** A posted message. It says what the client has, and is only ever handed back to that client. */
export interface Posted {
  readonly id: string
  readonly role: string
  readonly content?: unknown
  readonly toolCalls?: unknown
}

/** The part of a `RunAgentInput` that counts. */
export interface Input {
  readonly threadId: string
  readonly runId: string
  readonly messages: ReadonlyArray<Posted>
  /** The user message that the history ends in, if it does. */
  readonly prompt: Prompt | undefined
  readonly answers: ReadonlyArray<Answer>
}

const Envelope = Schema.Struct({
  runId: Schema.String,
  messages: Schema.Array(Schema.Struct({ id: Schema.String, role: Schema.String })),
  resume: optional(
    Schema.Array(
      Schema.Struct({
        interruptId: Schema.String,
        status: Schema.Literals(["resolved", "cancelled"]),
        payload: Schema.optionalKey(Schema.Unknown)
      })
    )
  )
})

const readThreadId = threadIdAt("threadId")

const Payload = Schema.Struct({
  approved: Schema.Boolean,
  editedArgs: optional(Schema.JsonObject),
  reason: optional(Schema.String)
})

/** What an interrupt tells a client to answer with. */
export const responseSchema: Schema.JsonObject = {
  type: "object",
  properties: {
    approved: { type: "boolean" },
    editedArgs: { type: "object", description: "All the arguments to run with instead." },
    reason: { type: "string" }
  },
  required: ["approved"],
  additionalProperties: false
}

// A misspelt `editedArgs` must not approve the arguments that it was meant to replace, so no other key passes.
const answerOf = (
  { interruptId: id, status, payload }: NonNullable<(typeof Envelope.Type)["resume"]>[number],
  at: number
): Effect.Effect<Answer, ServiceValidationError> =>
  status === "cancelled"
    ? Effect.succeed({ id, approve: false })
    : Effect.map(
        decode(Payload, payload ?? {}, ["resume", at, "payload"], "error"),
        ({ approved, editedArgs, reason }) => ({
          id,
          approve: approved,
          ...(reason && { reason }),
          ...(approved && editedArgs && { arguments: editedArgs })
        })
      )

const spoken = ["user", "assistant", "tool", "reasoning"]

/** Reads the request. History and files may bring it to `maxBodyBytes`, and the rest is held to the usual limits. */
export const readInput: (maxBodyBytes: number) => Effect.Effect<Input, BodyError | KernelError, HttpServerRequest> =
  Effect.fnUntraced(function* (maxBodyBytes) {
    // Edited arguments lie four levels down.
    const body = yield* readWithHistory(maxBodyBytes, 4)
    const threadId = yield* readThreadId(body["threadId"])
    const { runId, resume } = yield* decode(Envelope, body, [])
    const messages = body["messages"] as ReadonlyArray<Posted>
    const at = messages.findLastIndex(({ role }) => spoken.includes(role))
    const last = messages[at]?.role === "user" ? messages[at] : undefined

    const prompt = last && { id: last.id, ...(yield* contentOf(last.content, ["messages", at, "content"])) }
    const rest = { ...body, messages: last && { ...last, content: prompt?.text } }
    yield* checkSize(rest, { count: resume?.length ?? 0, path: ["resume"] })
    return { threadId, runId, messages, prompt, answers: yield* Effect.forEach(resume ?? [], answerOf) }
  })
