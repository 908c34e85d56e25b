import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import {
  type CurrentPrincipal,
  type NotFound,
  type NotPermitted,
  PreconditionFailed,
  ServiceValidationError
} from "effect-spec-agents"
import { AgentStore } from "./AgentStore.ts"
import type { Attachment } from "./records/AttachmentRepository.ts"
import { describeFile } from "./internal/conversation/fileContent.ts"
import { currentOwner, type StoreError } from "./records/Scoped.ts"

// The principal's own files. A prompt names them by id.

type Services = AgentStore | CurrentPrincipal
export type LookupError = NotFound | NotPermitted | StoreError
export type UploadError = ServiceValidationError | PreconditionFailed | NotPermitted | StoreError

/** The size of the largest attachment: 20 MiB. */
export const maxBytes: number = 20 * 1024 * 1024

export interface Upload<E = never, R = never> {
  /** Up to 255 characters. It is only ever shown, and is no path. */
  readonly name: string
  /** A Content-Type. Text that is not UTF-8 and has no byte order mark needs its `charset`. */
  readonly mediaType?: string | undefined
  readonly content: string | Uint8Array | Stream.Stream<Uint8Array, E, R>
  /** A stream's length where that is known, so that one too long is refused unread. */
  readonly size?: number | undefined
}

const tooLarge = () =>
  new PreconditionFailed({
    status: 413,
    code: "too_large",
    message: "The file is over 20 MiB. Send a smaller one."
  })

/** One growing buffer, since a list of chunks costs far more than its bytes when they come one at a time. */
const collect = Effect.fnUntraced(function* <E, R>(content: Stream.Stream<Uint8Array, E, R>) {
  let [buffer, size] = [new Uint8Array(0), 0]
  yield* Stream.runForEach(content, (chunk) => {
    const end = size + chunk.length
    if (end > maxBytes) return Effect.fail(tooLarge())
    if (end > buffer.length) {
      const larger = new Uint8Array(Math.min(maxBytes, Math.max(end, 2 * buffer.length)))
      larger.set(buffer)
      buffer = larger
    }
    buffer.set(chunk, size)
    size = end
    return Effect.void
  })
  return buffer.subarray(0, size)
})

/**
 * Stores a file. A stream is read no further than the limit.
 *
 * ```ts
 * const { id } = yield* Attachments.upload({ name: "sales.csv", content: bytes })
 * yield* Analyst.handle({ text: "Which month was best?", attachments: [id] })
 * ```
 */
export const upload: <E = never, R = never>(
  file: Upload<E, R>
) => Effect.Effect<Attachment, UploadError | E, Services | R> = Effect.fnUntraced(function* <E, R>({
  name,
  mediaType = "",
  content,
  size = 0
}: Upload<E, R>) {
  yield* currentOwner
  if (name.trim() === "" || name.length > 255) {
    return yield* ServiceValidationError.at(["name"], "Expected a file name of 1 to 255 characters.")
  }
  if (size > maxBytes) return yield* tooLarge()
  const isString = typeof content === "string"
  const source = isString ? new TextEncoder().encode(content) : content
  const bytes = yield* collect(source instanceof Uint8Array ? Stream.succeed(source) : source)
  // A string has just become UTF-8, whatever it once was.
  const described = yield* describeFile(name, isString ? mediaType.split(";")[0]! : mediaType, bytes)
  return yield* (yield* AgentStore).attachments.add({ id: crypto.randomUUID(), name, ...described }, bytes)
})

/** An attachment with its bytes, exactly as they were uploaded. */
export const read = (
  id: string
): Effect.Effect<{ readonly attachment: Attachment; readonly bytes: Uint8Array }, LookupError, Services> =>
  AgentStore.use(({ attachments }) => attachments.read(id))

/** Deletes an attachment. Where a conversation has it, the model is told that it is gone. */
export const remove = (id: string): Effect.Effect<void, LookupError, Services> =>
  AgentStore.use(({ attachments }) => attachments.remove(id))
