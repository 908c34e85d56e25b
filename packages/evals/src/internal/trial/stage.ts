import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { MinimumLogLevel } from "effect/References"
import type { Scope } from "effect/Scope"
import type { Principal } from "effect-spec-agents"
import { attempt } from "#kernel"
import type { Calls, Case, Data } from "../../Case.ts"
import type { EvalError } from "../../EvalError.ts"
import { readChanges, readSequences, skipSequences } from "../data/changeLog.ts"
import type { EndState, Reference } from "../data/endState.ts"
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
  services: Context.Context<never>
) => Effect.Effect<Stage, unknown, Scope> = Effect.fnUntraced(function* ({ suite, lend }, testCase, services) {
  const { given = [], standIns } = testCase
  const principal = typeof testCase.principal === "string" ? { id: testCase.principal } : testCase.principal
  const [copy, startedAt] = [yield* lend, yield* Clock.currentTimeMillis]
  const sandbox = yield* openSandbox(suite, copy, { services, standIns }).pipe(
    failingAs("The app did not start again on the data that its first start left")
  )
  const data = yield* dataOf(suite.app, sandbox, copy, principal)
  yield* failingAs("The starting data could not be made")(make(given, data))
  const before = yield* readSequences(copy.admin)

  const endState = Effect.gen(function* () {
    const [changes, after] = [yield* readChanges(copy.admin), yield* readSequences(copy.admin)]
    const ranges = [...after].map(([sequence, next]) => [sequence, [before.get(sequence) ?? next, next]] as const)
    const given = new Map(ranges.filter(([, [from, until]]) => from < until))
    return { changes, given, startedAt, endedAt: yield* Clock.currentTimeMillis }
  })
  return { ...sandbox, principal, data, endState, skipSequences: skipSequences(copy.admin) }
})

export const referenceOf: (bench: Bench, testCase: Case, calls: Calls) => Effect.Effect<Reference, EvalError> =
  Effect.fnUntraced(function* (bench, testCase, calls) {
    const once = Effect.fnUntraced(function* (skips: boolean) {
      // Calls that name an id are expected to fail once the sequences have skipped.
      const stage = yield* openStage(bench, testCase, skips ? Context.make(MinimumLogLevel, "None") : Context.empty())
      if (skips) yield* stage.skipSequences
      yield* make(calls, stage.data)
      return yield* stage.endState
    }, Effect.scoped)

    const first = yield* once(false)
    if (first.changes.length === 0) return { first, again: [], ahead: [] }
    const ahead = first.given.size > 0 ? yield* Effect.option(once(true)) : Option.none()
    // A time that is stored in whole seconds must come out otherwise too.
    yield* Effect.sleep(Math.max(0, first.endedAt + 1000 - (yield* Clock.currentTimeMillis)))
    return { first, again: (yield* once(false)).changes, ahead: Option.getOrUndefined(ahead)?.changes ?? [] }
  }, failingAs("The reference calls failed"))
