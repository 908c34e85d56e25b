import { join } from "node:path"
import { NodeRuntime, NodeStdio } from "@effect/platform-node"
import { Config, Console, Effect, Layer, Option } from "effect"
import { Chat } from "effect-spec-agents/cli"
import { Store } from "effect-spec-agents/store"
import { AgentDeps } from "effect-spec-agents/tools"
import * as Airline from "./src/Airline.ts"
import { GetUserDetails } from "./src/CustomerSpecs.ts"
import { DataError } from "./src/DataSet.ts"
import { ModelLive, modelName } from "./src/Model.ts"
import { changedRows } from "./src/RowNotes.ts"
import { customerId, staffId } from "./src/Sample.ts"
import { prompts } from "./src/Script.ts"

const chat = Effect.gen(function* () {
  // A spec is also plain Effect code, with the same checks.
  const { name } = yield* GetUserDetails.dispatch({ user_id: customerId }).pipe(
    Effect.catchTag(
      "NotFound",
      () => new DataError({ message: "DATA_DIR holds other data than the sample. Unset it, or name an empty folder." })
    )
  )
  yield* Console.log(`You are signed in as ${name.first_name} ${name.last_name}, a customer.`)
  const [isScripted, left] = [Option.isNone(yield* modelName), [...prompts]]
  const last = yield* Chat.converse(Airline.Desk, {
    // A customer cannot approve their own certificate, so for that the person changes hats.
    approver: { id: staffId, role: "staff" },
    answer: isScripted ? (to) => (to === "prompt" ? left.shift() : "y") : undefined,
    annotate: changedRows
  })
  if (isScripted) yield* Console.log("The customer was scripted too. Set MODEL to chat with a real model.")
  if (last?.error) process.exitCode = 1
})

// A folder of its own, so that it can run beside `npm run serve`.
const StoreLive = Layer.unwrap(
  Effect.gen(function* () {
    const dataDir = yield* Config.String("DATA_DIR").pipe(Config.withDefault(join(import.meta.dirname, ".data")))
    return Store.layerEmbedded({ dataDir })
  })
)

chat.pipe(
  Effect.provide([
    Layer.provideMerge(Airline.layer(), StoreLive),
    AgentDeps.layer({ user: { id: customerId, role: "customer" } }),
    NodeStdio.layer
  ]),
  // The model comes first, so that a missing key is reported before the database takes its time.
  Effect.provide(ModelLive),
  Effect.provide(Chat.layerLogger),
  // An expected failure already says what to do, so it is printed without a stack trace.
  Effect.catch(({ message }) => Effect.map(Console.error(message), () => (process.exitCode = 1))),
  NodeRuntime.runMain
)
