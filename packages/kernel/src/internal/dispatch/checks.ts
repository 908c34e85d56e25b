import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ArgumentLimits } from "../../ArgumentLimits.ts"
import type { Caller } from "../../CallContext.ts"
import { NotFound, NotPermitted, PreconditionFailed, ServiceValidationError } from "../../Errors.ts"
import { Principal } from "../../Principal.ts"
import type { GateRequest } from "../../Spec.ts"
import { Unrestricted } from "../../Unrestricted.ts"
import { passes } from "./caller.ts"
import type { Args, Draft, Subject } from "../declaration/draft.ts"
import { after, anyAnswers, type Outcome, settle, type Soon } from "./outcome.ts"
import type { Rest, Stage, Task } from "./stage.ts"

/** The arguments for one row, and what the stages have learned about it. */
export class Item {
  readonly caller: Caller
  readonly args: Args
  /** What is left of the permissions once the operation is allowed. */
  rowCheck: ((instance: unknown) => Soon<boolean, unknown>) | undefined
  /** The row that the lookup found. */
  instance: unknown

  constructor(caller: Caller, args: Args) {
    this.caller = caller
    this.args = args
  }

  /** What the app's stages are given. */
  get subject(): Subject {
    return { principal: this.caller.principal, call: this.caller.call, args: this.args, instance: this.instance }
  }
}

const refuseUnless = (isAllowed: boolean): Rest => (isAllowed === true ? undefined : Effect.fail(new NotPermitted()))

export const requireSignIn = ({ permissions }: Draft, { principal }: Caller): Rest =>
  permissions === Unrestricted || Principal.isSignedIn(principal) ? undefined : Effect.fail(NotPermitted.signIn())

export const authorize = (draft: Draft): Stage<Item> | undefined => {
  const { permissions } = draft
  if (permissions === Unrestricted) return undefined
  return (item) =>
    requireSignIn(draft, item.caller) ??
    after(
      permissions.ask({ principal: item.caller.principal, call: item.caller.call, args: item.args }, false),
      (verdict) => {
        item.rowCheck = typeof verdict === "function" ? verdict : undefined
        return refuseUnless(verdict === true || item.rowCheck !== undefined)
      }
    )
}

const rowIn = (value: unknown): unknown =>
  Option.isOption(value) ? Option.getOrUndefined(value) : (value ?? undefined)

/** The row, or `undefined` however the lookup says that there is none. */
export const maybe = (outcome: Outcome<unknown, unknown>): Task<unknown> =>
  (settle(outcome) as Task<unknown>).pipe(
    Effect.map(rowIn),
    Effect.catch((error) => (error instanceof NotFound ? Effect.undefined : Effect.fail(error)))
  )

/** Hands on the row that a lookup gives, which must be there. */
export const found = (outcome: Outcome<unknown, unknown>, keep: (row: unknown) => undefined): Rest =>
  after(outcome, (value) => {
    const row = rowIn(value)
    return row == null ? Effect.fail(new NotFound()) : keep(row)
  }) as Rest

export const resolveInstance = ({ lookup }: Draft): Stage<Item> | undefined =>
  lookup && ((item) => found(lookup(item.args, item.caller), (row) => void (item.instance = row)))

export const authorizeInstance: Stage<Item> = ({ rowCheck, instance }) =>
  rowCheck && after(rowCheck(instance), refuseUnless)

export const authorizePage = ({ name }: Draft, { rowCheck }: Item, rows: ReadonlyArray<unknown>): Rest =>
  rowCheck &&
  after(anyAnswers(false, rows, rowCheck), (leaks) =>
    leaks
      ? Effect.die(new Error(`${name}: the selector gave a row that the caller may not see; narrow its query.`))
      : undefined
  )

/** The invalid arguments of all these as one error, within the limit. */
export const asOneError = (errors: ReadonlyArray<ServiceValidationError>): Task<never> =>
  ArgumentLimits.use(({ maxIssues }) =>
    Effect.fail(new ServiceValidationError({ issues: errors.flatMap(({ issues }) => issues).slice(0, maxIssues) }))
  )

/** Runs every step, and reports the invalid arguments of all of them as one error. */
export const gatherIssues: (steps: ReadonlyArray<Task<unknown>>) => Task<void> = Effect.fnUntraced(function* (steps) {
  const errors: Array<ServiceValidationError> = []
  for (const step of steps) {
    const result = yield* Effect.result(step)
    if (result._tag === "Success") continue
    if (result.failure instanceof ServiceValidationError) errors.push(result.failure)
    else if (errors.length === 0) return yield* Effect.fail(result.failure)
  }
  if (errors.length > 0) return yield* asOneError(errors)
})

export const validate = ({ validators }: Draft): Stage<Item> | undefined =>
  validators.length === 0
    ? undefined
    : ({ subject }) => gatherIssues(validators.map((validator) => Effect.suspend(() => settle(validator(subject)))))

export const requirePreconditions = ({ preconditions }: Draft): ReadonlyArray<Stage<Item>> =>
  preconditions.map(
    ({ code, reason, status = 409, holds }) =>
      ({ subject }) =>
        after(holds(subject), (held) =>
          held === true ? undefined : Effect.fail(new PreconditionFailed({ code, message: reason, status }))
        )
  )

/** Whose approval these items need before this caller may go on. */
export const approverNeeded: (draft: Draft, caller: Caller, items: ReadonlyArray<Item>) => Task<GateRequest["needs"]> =
  Effect.fnUntraced(function* ({ approval }, caller, items) {
    if (!approval) return undefined
    const { by, when = () => true, distinct } = approval
    // Only `false` waives it.
    const applying = yield* Effect.findFirst(items, ({ subject }) =>
      Effect.map(settle(when(subject)), (applies) => applies !== false)
    )
    if (Option.isNone(applying)) return undefined
    if (distinct) return "other_approver"
    return (yield* passes(by, caller)) ? undefined : "approver"
  })
