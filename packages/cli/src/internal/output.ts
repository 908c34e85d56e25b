import * as Cause from "effect/Cause"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Formatter from "effect/Formatter"
import * as Logger from "effect/Logger"
import * as Predicate from "effect/Predicate"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import { printable } from "#kernel"

/** Writes text as it is, and waits until it has left. A reader that has gone, as `head` does, is no fault. */
export const writeRaw = (text: string, to: "stdout" | "stderr" = "stdout"): Effect.Effect<void, never, Stdio> =>
  Stdio.use((stdio) => Stream.run(Stream.succeed(text), stdio[to]())).pipe(
    Effect.catch((error) => {
      const { cause } = error.reason
      return Predicate.hasProperty(cause, "code") && cause.code === "EPIPE" ? Effect.void : Effect.die(cause ?? error)
    })
  )

export const write = (text: string, to?: "stdout" | "stderr"): Effect.Effect<void, never, Stdio> =>
  writeRaw(printable(text), to)

/** One line for programs, and indented for people. */
export const writeJson = (value: unknown, compact: boolean): Effect.Effect<void, never, Stdio> =>
  write(`${JSON.stringify(value, undefined, compact ? undefined : 2)}\n`)

/** Sends a format's lines to standard error. */
export const toStderr = (format: Logger.Logger<unknown, string>): Logger.Logger<unknown, void> =>
  Logger.make((options) => options.fiber.getRef(Console.Console).error(printable(format.log(options))))

/** A log line for someone who is watching: no time, level or fiber. */
export const plainFormat: Logger.Logger<unknown, string> = Logger.make(({ message, cause }) => {
  const details = Cause.hasDies(cause)
    ? [Cause.pretty(cause)]
    : Cause.prettyErrors(cause).map((error) => (error.cause instanceof Error ? error.cause : error).message)
  const parts = [message].flat().map((part) => (typeof part === "string" ? part : Formatter.format(part)))
  return [parts.join(" "), ...details].join(": ")
})
