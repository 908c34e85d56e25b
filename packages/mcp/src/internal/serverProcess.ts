import * as Effect from "effect/Effect"
import * as Sink from "effect/Sink"
import * as Stdio from "effect/Stdio"

type Chunk = string | Uint8Array

/** Sends all that is written to stdout to stderr. It is never undone, as an app also logs while it shuts down. */
export const reserveStdout: Effect.Effect<void> = Effect.sync(() => {
  process.stdout.write = process.stderr.write.bind(process.stderr)
})

/** The stream's class still has the real `write`. A client that has gone is noticed by the end of stdin. */
export const writeStdout = (chunk: Chunk): Effect.Effect<void> =>
  Effect.callback<void>((resume) => {
    const { write } = Object.getPrototypeOf(process.stdout) as typeof process.stdout
    write.call(process.stdout, chunk, "utf8", () => resume(Effect.void))
  })

/** The process's streams, with the only way left to write to stdout. */
export const protocolStdio: Effect.Effect<Stdio.Stdio> = Effect.gen(function* () {
  yield* reserveStdout
  process.stdout.on("error", () => {})
  const NodeStdio = yield* Effect.promise(() => import("@effect/platform-node/NodeStdio"))
  const stdio = yield* Effect.provide(Stdio.Stdio, NodeStdio.layer)
  return Stdio.make({ ...stdio, stdout: () => Sink.forEach(writeStdout) })
})

/** Ends the process in five seconds, if a timer or a socket of the app's is still keeping it alive by then. */
export const exitSoon: Effect.Effect<void> = Effect.sync(() => void setTimeout(() => process.exit(), 5000).unref())
