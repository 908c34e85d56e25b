import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { Capability } from "effect-spec-agents/agent"

const stopwatch = Clock.clockWith((clock) => {
  const start = clock.currentTimeNanosUnsafe()
  return Effect.succeed(() => Number(clock.currentTimeNanosUnsafe() - start) / 1e6)
})

/** Tells how an Effect ended, and after how many milliseconds. */
export const watch = <A, E>(
  effect: Effect.Effect<A, E>,
  report: (exit: Exit.Exit<A, E>, millis: number) => Effect.Effect<void>
): Effect.Effect<A, E> => Effect.flatMap(stopwatch, (read) => Effect.onExit(effect, (exit) => report(exit, read())))

const isOutput = (part: Capability.ModelPart) =>
  "delta" in part ? part.delta !== "" : part.type === "tool-params-start" || part.type === "tool-call"

/** The same for a model's reply, with its parts and the time until its first output. */
export const watchReply = (
  reply: Capability.ModelReply,
  report: (
    exit: Exit.Exit<unknown, unknown>,
    millis: number,
    parts: ReadonlyArray<Capability.ModelPart>,
    millisToOutput: number | undefined
  ) => Effect.Effect<void>
): Capability.ModelReply =>
  Stream.unwrap(
    Effect.map(stopwatch, (read) => {
      const seen: Array<Capability.ModelPart> = []
      let millisToOutput: number | undefined
      return reply.pipe(
        Stream.mapArray((parts) => {
          for (const part of parts) seen.push(part)
          if (parts.some(isOutput)) millisToOutput ??= read()
          return parts
        }),
        Stream.onExit((exit) => report(exit, read(), seen, millisToOutput))
      )
    })
  )
