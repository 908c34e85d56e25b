// A plain async program whose trial never ends. It prints the name of that trial's database.
import { openSuite } from "effect-spec-agents/evals"
import { suiteOf } from "./shop.ts"

const suite = suiteOf(
  {
    endless: {
      user: () => new Promise(() => setInterval(() => {}, 1000)),
      given: ({ query }) => query("select current_database()").then(print)
    }
  },
  { setup: ({ query }) => query("select current_database()").then(print) }
)

function print([row]: ReadonlyArray<Record<string, unknown>>) {
  console.log(row!.current_database)
}

await openSuite(suite)
  .run()
  .catch(() => {})
