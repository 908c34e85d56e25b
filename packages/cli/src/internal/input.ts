import { existsSync } from "node:fs"
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import * as ByteSize from "effect/ByteSize"
import * as Effect from "effect/Effect"
import { FileSystem } from "effect/FileSystem"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import { ArgumentLimits, PreconditionFailed, ServiceValidationError } from "effect-spec-agents"
import { type Failure, kernelFailure, usageFailure } from "./failure.ts"

export const readJson: (text: string) => Option.Option<unknown> = Schema.decodeOption(
  Schema.fromJsonString(Schema.Unknown)
)

const malformed = (message: string) => kernelFailure(ServiceValidationError.at([], message, "invalid_json"))

const tooLarge = (subject: string, maxBytes: number) =>
  new PreconditionFailed({ status: 413, code: "too_large", message: `${subject} is over ${maxBytes} bytes.` })

const syntaxFault = (subject: string, text: string, { message }: Error) => {
  const position = /at position (\d+)/.exec(message)
  const line = position ? ` on line ${text.slice(0, Number(position[1])).split("\n").length}` : ""
  return malformed(
    `${subject} is not JSON${line}: ${message}. Write one object in UTF-8, with straight double quotes, and without comments or trailing commas.`
  )
}

const parse = Effect.fnUntraced(function* (subject: string, text: string) {
  // More likely a command that failed earlier in the pipe than a wish for every default.
  if (text.trim() === "") return yield* malformed(`${subject} is empty. For no arguments, write {}.`)
  const value: unknown = yield* Effect.try({
    try: () => JSON.parse(text),
    catch: (error) => syntaxFault(subject, text, error as Error)
  })
  return Predicate.isObject(value)
    ? value
    : yield* kernelFailure(ServiceValidationError.at([], "Expected an object.", "invalid_type"))
})

/** A path may start as JSON does, like `[id].json`. What is neither gets the fault of the likelier. */
const isInline = (source: string) =>
  /^\s*[[{]/.test(source) && (Option.isSome(readJson(source)) || !(existsSync(source) || source.endsWith(".json")))

/** The object in `source`, which is JSON itself, a file's path, or `-` for standard input. It reads up to the limit. */
export const readArguments: (source: string) => Effect.Effect<Record<string, unknown>, Failure, Stdio | FileSystem> =
  Effect.fnUntraced(function* (source) {
    if (isInline(source)) return yield* parse("The argument", source)
    const { maxBytes } = yield* ArgumentLimits
    const [subject, stream] =
      source === "-" ? ["Standard input", (yield* Stdio).stdin] : [source, (yield* FileSystem).stream(source)]
    const bytes = yield* stream.pipe(
      Stream.mapError(({ reason, message }) =>
        usageFailure(
          reason._tag === "NotFound"
            ? `There is no file ${source}. Give a JSON file, - for standard input, or flags such as --name value.`
            : `${subject} could not be read: ${reason.cause instanceof Error ? reason.cause.message : message}`
        )
      ),
      Stream.limitBytes(ByteSize.bytes(maxBytes), () => Stream.fail(kernelFailure(tooLarge(subject, maxBytes)))),
      Stream.mkUint8Array
    )
    const text = yield* Effect.try({
      try: () => new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes),
      catch: () => malformed(`${subject} is not UTF-8. Save it as UTF-8.`)
    })
    return yield* parse(subject, text)
  })

/** Standard input as lines, none longer than the limit on arguments. */
export const inputLines: Stream.Stream<string, PreconditionFailed, Stdio> = Stream.unwrap(
  Effect.gen(function* () {
    const [{ stdin }, { maxBytes }] = [yield* Stdio, yield* ArgumentLimits]
    let pending = 0
    return Stream.orDie(stdin).pipe(
      Stream.tap((chunk) => {
        const [first, last] = [chunk.indexOf(10), chunk.lastIndexOf(10)]
        const length = pending + (first < 0 ? chunk.length : first)
        pending = first < 0 ? length : chunk.length - last - 1
        return length > maxBytes ? tooLarge("A line of input", maxBytes) : Effect.void
      }),
      Stream.decodeText(),
      Stream.splitLines
    )
  })
)
