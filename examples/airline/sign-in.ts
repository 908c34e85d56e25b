// Prints console links for a server that has AIRLINE_JWT_SECRET. Its arguments are user ids.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Config, Console, Effect } from "effect"
import { Authentication } from "effect-spec-agents/http"
import { customerId, staffId } from "./src/Sample.ts"

const given = process.argv.slice(2)

Effect.gen(function* () {
  const secret = yield* Config.Redacted("AIRLINE_JWT_SECRET")
  const port = yield* Config.withDefault(Config.Port("PORT"), 3000)
  const url = yield* Config.withDefault(Config.String("AIRLINE_CONSOLE_URL"), `http://127.0.0.1:${port}/console`)
  for (const sub of given.length > 0 ? given : [customerId, staffId]) {
    const role = sub === staffId ? "staff" : "customer"
    yield* Console.log(`${sub} (${role}):\n${url}#token=${yield* Authentication.signJwt(secret, { sub, role })}\n`)
  }
}).pipe(NodeRuntime.runMain)
