import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Predicate from "effect/Predicate"
import { attempt } from "#kernel"
import type { Attempt, Call, Expectations, Grader } from "../../Case.ts"
import { EvalError } from "../../EvalError.ts"
import type { TrialCall, Verdict } from "../../Trial.ts"
import { failingAs } from "../failure.ts"

/** Whether a value has at least the wanted fields, at any depth. A list must be of the same length. */
const has = (value: unknown, wanted: unknown): boolean =>
  Predicate.isObjectOrArray(wanted) && Predicate.isObjectOrArray(value)
    ? (!Array.isArray(wanted) || wanted.length === Object.keys(value).length) &&
      Object.entries(wanted).every(([key, inner]) => has(Reflect.get(value, key), inner))
    : Equal.equals(value, wanted)

const matches = (made: TrialCall, wanted: Call) =>
  made.tool === wanted.tool && (!wanted.arguments || has(made.arguments, wanted.arguments))

const shown = ({ tool, arguments: args }: Call | TrialCall) => (args ? `${tool} ${JSON.stringify(args)}` : tool)

/** Passes unless there is something to list. */
const noneOf = (items: ReadonlyArray<string>, what: string) => items.length === 0 || `${what}: ${items.join("; ")}`

const plain = (text: string) => text.toLowerCase().replaceAll(",", "")

type Plain = Required<Omit<Expectations, "state" | "judge">>

const readyMade: { readonly [Name in keyof Plain]: (wanted: Plain[Name]) => Grader } = {
  called:
    (wanted) =>
    ({ calls }) => {
      const done = calls.filter(({ result, isFailure }) => result !== undefined && !isFailure)
      return noneOf(wanted.filter((call) => !done.some((made) => matches(made, call))).map(shown), "Not called")
    },
  notCalled:
    (unwanted) =>
    ({ calls }) =>
      noneOf(calls.filter((made) => unwanted.some((call) => matches(made, call))).map(shown), "Called"),
  says:
    (texts) =>
    ({ transcript }) => {
      const said = transcript.flatMap((entry) => (entry.type === "agent" ? plain(entry.text) : []))
      const missing = texts.filter((text) => !said.some((reply) => reply.includes(plain(text))))
      return noneOf(
        missing.map((text) => JSON.stringify(text)),
        "Not said"
      )
    },
  noRefusals:
    (isWanted) =>
    ({ calls }) => {
      const refused = calls.filter(({ isFailure, approval }) => isWanted && isFailure && approval !== "denied")
      return noneOf(
        refused.map(({ tool, result }) => `${tool} ${JSON.stringify(result)}`),
        "Refused"
      )
    },
  maxSteps:
    (most) =>
    ({ steps }) =>
      steps <= most || `It took ${steps} steps, and may take ${most}.`,
  maxUsd:
    (most) =>
    ({ cost: { usd } }) =>
      usd === null
        ? Effect.fail(new EvalError({ message: "The model has no price; give it one with Prices.layer." }))
        : usd <= most || `It cost $${usd}, and may cost $${most}.`
}

/** The graders of these expectations that need neither a reference nor a model. */
export const gradersOf = (expect: Expectations): ReadonlyArray<readonly [name: string, grader: Grader]> => {
  const make = <Name extends keyof Plain>(name: Name, wanted: Plain[Name] | undefined) =>
    wanted === undefined ? [] : [[name, readyMade[name](wanted)] as const]
  return (Object.keys(readyMade) as Array<keyof Plain>).flatMap((name) => make(name, expect[name]))
}

const isAssertion = (error: unknown): error is Error => error instanceof Error && error.name === "AssertionError"

/** A grader that breaks, other than by a failed assertion, has said nothing of the agent. */
export const grade = (name: string, grader: Grader, given: Attempt): Effect.Effect<Verdict, EvalError> =>
  attempt(() => grader(given)).pipe(
    Effect.catchDefect(Effect.fail),
    Effect.catchIf(isAssertion, ({ message }) => Effect.succeed(message)),
    Effect.map((said) =>
      typeof said === "string"
        ? { grader: name, passed: false, message: said }
        : { grader: name, passed: said !== false }
    ),
    failingAs(`The grader "${name}" broke`)
  )
