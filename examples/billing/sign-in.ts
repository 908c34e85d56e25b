// Prints console links for a server that has JWT_SECRET.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Config, Console, Effect } from "effect"
import { signIns } from "./src/SignIn.ts"

Effect.gen(function* () {
  const port = yield* Config.withDefault(Config.Port("PORT"), 3000)
  for (const { name, token } of yield* signIns(yield* Config.Redacted("JWT_SECRET")))
    yield* Console.log(`${name}:\nhttp://127.0.0.1:${port}/console#token=${token}\n`)
}).pipe(NodeRuntime.runMain)
