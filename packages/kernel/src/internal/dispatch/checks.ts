import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Struct from "effect/Struct"
import { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Decoded } from "../../Arguments.ts"
import type { Caller } from "../../CallContext.ts"
import { NotFound, NotPermitted, PreconditionFailed, ServiceValidationError } from "../../Errors.ts"
import { Principal } from "../../Principal.ts"
import { Unrestricted } from "../../Unrestricted.ts"
import type { Args, Draft, Subject } from "../declaration/draft.ts"
import { isExpected } from "../expected.ts"
import { tellFound } from "./auditSubjects.ts"
import { ofItem } from "./bulk.ts"
import { asking } from "./caller.ts"
import type { Dispatch } from "./dispatch.ts"
import type { AppFailure, Failure } from "./failures.ts"
import { attempt, type Outcome } from "./outcome.ts"
import { type Page, takePage } from "./paging.ts"
import { querying } from "./transaction.ts"

/** The arguments for one row, which have passed the permissions that need none. */
export interface Item {
  readonly args: Args
  /** What is left of the permissions. */
  readonly rowCheck: ((instance: unknown) => Outcome<boolean, AppFailure>) | undefined
}

/** A call whose operation is permitted. It has one item, unless it is bulk. */
export interface Permitted {
  readonly decoded: Decoded<Args>
  readonly items: ReadonlyArray<Item>
}

/** A call that has passed every check. */
export interface Admitted extends Permitted {
  /** Each item with its row. A list has a page instead. */
  readonly subjects: ReadonlyArray<Subject>
  readonly page?: Page
}

/** An error in a bulk call says which item it came from. */
export const atItem = <A, E>(
  { bulk, errors = [] }: Draft,
  index: number,
  step: Effect.Effect<A, E>
): Effect.Effect<A, E | ServiceValidationError> =>
  bulk
    ? Effect.mapError(step, (error) =>
        error instanceof Error && isExpected(error, errors) ? ofItem(error, index) : error
      )
    : step

const refuseUnless = (isAllowed: boolean): Effect.Effect<void, NotPermitted> =>
  isAllowed === true ? Effect.void : Effect.fail(new NotPermitted())

/** Whether the caller must sign in first. */
export const isStranger = ({ permissions }: Draft, { principal }: Caller): boolean =>
  permissions !== Unrestricted && !Principal.isSignedIn(principal)

export const authorizeItem = (
  draft: Draft,
  caller: Caller,
  args: Args
): Effect.Effect<Item, NotPermitted | AppFailure> => {
  const { permissions } = draft
  if (permissions === Unrestricted) return Effect.succeed({ args, rowCheck: undefined })
  if (isStranger(draft, caller)) return Effect.fail(NotPermitted.signIn())
  const { principal, call } = caller
  return Effect.flatMap(
    asking(attempt(() => permissions.ask({ principal, call, args }, false))),
    (verdict): Effect.Effect<Item, NotPermitted> =>
      typeof verdict === "function"
        ? Effect.succeed({ args, rowCheck: verdict })
        : Effect.as(refuseUnless(verdict), { args, rowCheck: undefined })
  )
}

export const authorize = (call: Dispatch, decoded: Decoded<Args>): Effect.Effect<Permitted, Failure> => {
  const { draft, signature, caller } = call
  // Copies, so that a function which takes a key out of its arguments does not hide it from the approver.
  const ask = (args: Args) => authorizeItem(draft, caller, Struct.pick(args, signature.readNames))
  const items = draft.bulk
    ? Effect.forEach(decoded.value.items as ReadonlyArray<Args>, (args, index) => atItem(draft, index, ask(args)))
    : Effect.map(ask(decoded.value), (item) => [item])
  return Effect.map(querying(call, items), (items) => ({ decoded, items }))
}

/** The row that a lookup gives, which must be there. */
export const found = (lookup: () => Outcome<unknown, AppFailure>): Effect.Effect<unknown, NotFound | AppFailure> =>
  Effect.flatMap(attempt(lookup), (value) => {
    const row = Option.isOption(value) ? Option.getOrUndefined(value) : value
    return row == null ? Effect.fail(new NotFound()) : Effect.succeed(row)
  })

/** The same, or `undefined` however the lookup says that there is none. */
export const maybe = (lookup: () => Outcome<unknown, AppFailure>): Effect.Effect<unknown, AppFailure> =>
  Effect.catchIf(
    found(lookup),
    (error) => error instanceof NotFound,
    () => Effect.undefined
  )

export const authorizeInstance = (
  { rowCheck }: Item,
  instance: unknown
): Effect.Effect<void, NotPermitted | AppFailure> =>
  rowCheck
    ? Effect.flatMap(
        attempt(() => rowCheck(instance)),
        refuseUnless
      )
    : Effect.void

/** Runs the step for each of these, and reports the invalid arguments of all of them as one error. */
const gatherIssues = Effect.fnUntraced(function* <A, B, E>(
  all: ReadonlyArray<A>,
  step: (one: A, index: number) => Effect.Effect<B, E>
): Effect.fn.Return<ReadonlyArray<B>, E | ServiceValidationError> {
  const [values, errors]: [Array<B>, Array<ServiceValidationError>] = [[], []]
  for (const [index, one] of all.entries()) {
    const result = yield* Effect.result(step(one, index))
    if (result._tag === "Success") values.push(result.success)
    else if (result.failure instanceof ServiceValidationError) errors.push(result.failure)
    else if (errors.length === 0) return yield* Effect.fail(result.failure)
  }
  if (errors.length === 0) return values
  const { maxIssues } = yield* ArgumentLimits
  return yield* new ServiceValidationError({ issues: errors.flatMap(({ issues }) => issues).slice(0, maxIssues) })
})

export const requirePreconditions: (
  draft: Draft,
  subject: Subject
) => Effect.Effect<void, PreconditionFailed | AppFailure> = Effect.fnUntraced(function* ({ preconditions }, subject) {
  for (const { code, reason, status = 409, holds } of preconditions) {
    if ((yield* attempt(() => holds(subject))) !== true)
      return yield* new PreconditionFailed({ code, message: reason, status })
  }
})

/** Finds one item's row, and asks every check that needs it. */
export const admitItem: (call: Dispatch, item: Item) => Effect.Effect<Subject, Failure> = Effect.fnUntraced(
  function* (call, item) {
    const { draft, caller } = call
    const { lookup, validators, preconditions } = draft
    const instance = lookup && (yield* found(() => lookup(item.args, caller)))
    const subject = { principal: caller.principal, call: caller.call, args: item.args, instance }
    tellFound(call, subject)
    yield* authorizeInstance(item, instance)
    if (validators.length > 0) yield* gatherIssues(validators, (validate) => attempt(() => validate(subject)))
    if (preconditions.length > 0) yield* requirePreconditions(draft, subject)
    return subject
  }
)

/** A selector narrows its own query, so a row that fails the check is a defect. */
const admitPage = Effect.fnUntraced(function* (
  call: Dispatch,
  { decoded, items }: Permitted
): Effect.fn.Return<Admitted, ServiceValidationError | AppFailure> {
  const { args, rowCheck } = items[0]!
  const page = yield* takePage(call, args, decoded)
  for (const row of rowCheck ? page.items : []) {
    const answer = rowCheck!(row)
    if (answer === true || (yield* attempt(() => answer)) === true) continue
    const problem = "the selector gave a row that the caller may not see; narrow its query."
    return yield* Effect.die(new Error(`${call.draft.name}: ${problem}`))
  }
  return { decoded, items, subjects: [], page }
})

/** Every item is admitted before any is served. */
export const admit = (call: Dispatch, permitted: Permitted): Effect.Effect<Admitted, Failure> => {
  const [{ draft }, { decoded, items }] = [call, permitted]
  if (draft.kind === "list") return querying(call, admitPage(call, permitted))
  const subjects = draft.bulk
    ? gatherIssues(items, (item, index) => atItem(draft, index, admitItem(call, item)))
    : Effect.map(admitItem(call, items[0]!), (subject) => [subject])
  return Effect.map(querying(call, subjects), (subjects) => ({ decoded, items, subjects }))
}
