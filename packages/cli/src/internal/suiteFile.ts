import { existsSync } from "node:fs"
import { basename, extname, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { Case, Suite } from "effect-spec-agents/evals"
import { loadModule } from "./appModule.ts"
import { appFailure, type Failure, usageFailure } from "./failure.ts"
import { agentOf, type Session } from "./session.ts"

const shape =
  'It must end in `export default Suite.make({ name, app, cases })`, with Suite from "effect-spec-agents/evals".'

/** The flags that stand for a suite's options, where the file has only cases. */
interface Given {
  readonly agent: string | undefined
  readonly setup: ReadonlyArray<string>
}

const fromCases = Effect.fnUntraced(function* (session: Session, file: string, given: Given) {
  const app = yield* session.app
  const agent = yield* agentOf(app, given.agent)
  const name = basename(file, extname(file))
  return yield* Effect.try({
    try: () => Suite.make({ name, app, agent, setup: Suite.sqlFiles(...given.setup), cases: Case.readJsonl(file) }),
    catch: (error) => usageFailure((error as Error).message)
  })
})

/** The suite that a module exports, or that of a file's cases for one of the app's agents. */
export const loadSuite: (session: Session, file: string, given: Given) => Effect.Effect<Suite.Suite, Failure> =
  Effect.fnUntraced(function* (session, file, given) {
    if (!existsSync(file)) return yield* usageFailure(`There is no file ${file}.`)
    if (/\.(jsonl|ndjson)$/i.test(file)) return yield* fromCases(session, file, given)
    if (!/\.[cm]?[jt]sx?$/.test(file)) return yield* usageFailure(`${file} is neither a module nor a .jsonl file.`)
    if (given.agent !== undefined)
      return yield* usageFailure("--agent is for a .jsonl file. A suite names its own agent.")
    if (given.setup.length > 0) return yield* usageFailure("--setup is for a .jsonl file. A suite has its own setup.")
    const suite = yield* loadModule(resolve(file))
    return Suite.isSuite(suite) ? suite : yield* appFailure(`The default export of ${file} is not a suite. ${shape}`)
  })
