import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Principal } from "effect-spec-agents"
import { attempt } from "#kernel"
import type { Calls, Case, Data } from "../../Case.ts"
import type { EvalError } from "../../EvalError.ts"
import { readChanges, readSequences, skipSequences } from "../data/changeLog.ts"
import type { EndState } from "../data/endState.ts"
import { failingAs } from "../failure.ts"
import type { Bench } from "./bench.ts"
import { dataOf, openSandbox, type Sandbox } from "./sandbox.ts"

/** The app on a copy that holds a case's starting data. */
export interface Stage extends Sandbox {
  readonly principal: Principal
  readonly data: Data
  readonly endState: Effect.Effect<EndState, unknown>
  readonly skipSequences: Effect.Effect<unknown, unknown>
}

const make = (calls: Calls, data: Data): Effect.Effect<unknown, unknown> =>
  typeof calls === "function"
    ? attempt(() => calls(data))
    : Effect.forEach(calls, ({ tool, arguments: args }) => failingAs(tool)(attempt(() => data.call(tool, args))))

export const openStage: (
  bench: Bench,
  testCase: Case,
  model: Context.Context<never>
) => Effect.Effect<Stage, unknown, Scope> = Effect.fnUntraced(function* ({ suite, lend }, testCase, model) {
  const { given = [], standIns } = testCase
  const principal = typeof testCase.principal === "string" ? { id: testCase.principal } : testCase.principal
  const [copy, startedAt] = [yield* lend, yield* Clock.currentTimeMillis]
  const sandbox = yield* openSandbox(suite, copy, { model, standIns }).pipe(
    failingAs("The app did not start again on the data that its first start left")
  )
  const data = yield* dataOf(suite.app, sandbox, copy, principal)
  yield* failingAs("The starting data could not be made")(make(given, data))
  const before = yield* readSequences(copy.admin)

  const endState = Effect.gen(function* () {
    const [changes, after] = [yield* readChanges(copy.admin), yield* readSequences(copy.admin)]
    const gave: EndState["gave"] = (sequence, value) =>
      /^-?\d+$/.test(String(value)) &&
      BigInt(String(value)) >= before.get(sequence)! &&
      BigInt(String(value)) < after.get(sequence)!
    return { changes, gave, startedAt, endedAt: yield* Clock.currentTimeMillis }
  })
  return { ...sandbox, principal, data, endState, skipSequences: skipSequences(copy.admin) }
})

/** The end states of making the reference calls twice, at other times and with other ids. */
export const referenceOf: (
  bench: Bench,
  testCase: Case,
  calls: Calls
) => Effect.Effect<readonly [EndState, EndState], EvalError> = Effect.fnUntraced(function* (bench, testCase, calls) {
  const once = Effect.fnUntraced(function* (skips: boolean) {
    const stage = yield* openStage(bench, testCase, Context.empty())
    if (skips) yield* stage.skipSequences
    yield* make(calls, stage.data)
    return yield* stage.endState
  }, Effect.scoped)

  const first = yield* once(false)
  if (first.changes.length === 0) return [first, first] as const
  // A time that is stored in whole seconds must come out otherwise too.
  yield* Effect.sleep("1 second")
  // A call may name the id that an earlier one is known to get.
  return [first, yield* Effect.catch(once(true), () => once(false))] as const
}, failingAs("The reference calls failed"))
