import { join } from "node:path"
import { createInterface } from "node:readline"
import { Cause, Config, Console, Effect, Layer, Logger, Option } from "effect"
import { Store } from "effect-spec-agents/store"
import { AgentDeps } from "effect-spec-agents/tools"
import * as Airline from "./src/Airline.ts"
import { converse, type Person } from "./src/Conversation.ts"
import { GetUserDetails } from "./src/CustomerSpecs.ts"
import { DataError } from "./src/DataSet.ts"
import { ModelLive, modelName, runMain } from "./src/Main.ts"
import { customerId } from "./src/Sample.ts"
import { prompts } from "./src/Script.ts"

/** Says the script's prompts, and approves everything. */
const scriptedPerson = Effect.sync((): Person => {
  const left = [...prompts]
  return {
    prompt: Effect.sync(() => left.shift()).pipe(
      Effect.tap((prompt) => Console.log(prompt ? `\nyou> ${prompt}` : "\nSet MODEL to chat with a real model."))
    ),
    answer: (question) => Effect.as(Console.log(`${question}y (scripted)`), "y")
  }
})

const personAtTerminal = Effect.gen(function* () {
  const terminal = yield* Effect.acquireRelease(
    Effect.sync(() => createInterface({ input: process.stdin, terminal: false })),
    (terminal) => Effect.sync(() => terminal.close())
  )
  // The iterator keeps lines that arrive before they are asked for, as piped ones do.
  const lines = terminal[Symbol.asyncIterator]()
  const answer = (question: string) =>
    Effect.promise(async (): Promise<string | undefined> => {
      process.stdout.write(question)
      const { done, value } = await lines.next()
      if (done || !process.stdin.isTTY) process.stdout.write(`${value ?? ""}\n`)
      return value
    })
  yield* Console.log("Ask about your trips, or book one. Ctrl-D ends the chat.")
  return { prompt: answer("\nyou> "), answer }
})

const chat = Effect.gen(function* () {
  // A spec is also plain Effect code, with the same checks.
  const { name } = yield* GetUserDetails.dispatch({ user_id: customerId }).pipe(
    Effect.catchTag(
      "NotFound",
      () => new DataError({ message: "DATA_DIR holds other data than the sample. Unset it, or name an empty folder." })
    )
  )
  yield* Console.log(`You are signed in as ${name.first_name} ${name.last_name}, a customer.`)
  const last = yield* converse(yield* Option.isSome(yield* modelName) ? personAtTerminal : scriptedPerson)
  if (last?.error) process.exitCode = 1
})

/** Logs as plain lines. Only a defect earns a stack trace: a provider's own words say enough about a wrong key. */
const plainLogger = Logger.make(({ message, cause }) => {
  const details = Cause.hasDies(cause)
    ? [Cause.pretty(cause)]
    : Cause.prettyErrors(cause).map((error) => (error.cause instanceof Error ? error.cause : error).message)
  console.log([message, details].flat().join(": "))
})

// A folder of its own, so that it can run beside `npm run serve`.
const StoreLive = Layer.unwrap(
  Effect.gen(function* () {
    const dataDir = yield* Config.String("DATA_DIR").pipe(Config.withDefault(join(import.meta.dirname, ".data")))
    return Store.layerEmbedded({ dataDir })
  })
)

chat.pipe(
  Effect.scoped,
  Effect.provide([
    Layer.provideMerge(Airline.layer(), StoreLive),
    AgentDeps.layer({ user: { id: customerId, role: "customer" } })
  ]),
  // The model comes first, so that a missing key is reported before the database takes its time.
  Effect.provide(ModelLive),
  Effect.provide(Logger.layer([plainLogger])),
  runMain
)
