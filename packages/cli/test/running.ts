import * as NodeServices from "@effect/platform-node/NodeServices"
import { ConfigProvider, Console, Effect, Sink, Stdio, Stream } from "effect"
import { Cli } from "effect-spec-agents/cli"

/** Runs a command line in this process. `input` is standard input, as text, bytes or a Stream. */
export const run = async (app, args: string | ReadonlyArray<string>, input: unknown = "", env = {}, stdio = {}) => {
  const seen = { out: "", errors: "" }
  const into = (name) => () => Sink.forEach((text) => Effect.sync(() => void (seen[name] += text)))
  const log = (line) => void (seen.errors += `${line}\n`)
  const stdin = Stream.isStream(input) ? input : Stream.succeed(Buffer.from(input))
  const code = await Cli.run(app, typeof args === "string" ? args.split(" ") : args).pipe(
    Effect.provide([
      Stdio.layerTest({ stdin, stdout: into("out"), stderr: into("errors"), ...stdio }),
      ConfigProvider.layer(ConfigProvider.fromUnknown(env))
    ]),
    Effect.provide(NodeServices.layer),
    Effect.provideService(Console.Console, { ...console, log, error: log }),
    Effect.runPromise
  )
  return { ...seen, code }
}
