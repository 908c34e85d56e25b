import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ArgumentLimits } from "../ArgumentLimits.ts"
import type { Caller } from "../CallContext.ts"
import { NotFound, NotPermitted, PreconditionFailed, ServiceValidationError } from "../Errors.ts"
import type { CheckInput } from "../Permission.ts"
import { Principal } from "../Principal.ts"
import type { GateRequest } from "../Spec.ts"
import { Unrestricted } from "../Unrestricted.ts"
import { asking, passes } from "./caller.ts"
import type { Args, Draft, Stage, Subject } from "./draft.ts"
import { granted, type Outcome, settle } from "./outcome.ts"

/** What is left of the permissions once the operation is allowed. */
export type RowCheck = (instance: unknown) => Stage<boolean>

export const anyRow: RowCheck = () => granted

export const requireSignIn = ({ permissions }: Draft, { principal }: Caller): Stage<void> =>
  permissions === Unrestricted || Principal.isSignedIn(principal) ? Effect.void : Effect.fail(NotPermitted.signIn())

export const authorize = ({ permissions }: Draft, input: CheckInput<Args>): Stage<RowCheck> => {
  if (permissions === Unrestricted) return Effect.succeed(anyRow)
  if (!Principal.isSignedIn(input.principal)) return Effect.fail(NotPermitted.signIn())
  return Effect.flatMapEager(asking(permissions.ask(input, false)), (verdict) =>
    verdict === false ? Effect.fail(new NotPermitted()) : Effect.succeed(verdict === true ? anyRow : verdict)
  )
}

export const authorizeRow = (check: RowCheck, instance: unknown): Stage<void> =>
  Effect.flatMapEager(check(instance), (allowed) => (allowed ? Effect.void : Effect.fail(new NotPermitted())))

export const authorizePage = (draft: Draft, check: RowCheck, rows: ReadonlyArray<unknown>): Stage<void> => {
  if (check === anyRow) return Effect.void
  const leak = () => new Error(`${draft.name}: the selector gave a row that the caller may not see; narrow its query.`)
  const from = (start: number): Stage<void> => {
    for (let index = start; index < rows.length; index++) {
      const answer = check(rows[index])
      if (answer !== granted)
        return Effect.flatMap(answer, (allowed) => (allowed ? from(index + 1) : Effect.die(leak())))
    }
    return Effect.void
  }
  return from(0)
}

/** The row, or `undefined` however the lookup says that there is none. */
export const maybe = (outcome: Outcome<unknown, unknown>): Stage<unknown> =>
  (settle(outcome) as Stage<unknown>).pipe(
    Effect.map((value) => (Option.isOption(value) ? Option.getOrUndefined(value) : (value ?? undefined))),
    Effect.catch((error) => (error instanceof NotFound ? Effect.undefined : Effect.fail(error)))
  )

export const found = (outcome: Outcome<unknown, unknown>): Stage<unknown> =>
  Effect.flatMapEager(settle(outcome), (value) => {
    const instance = Option.isOption(value) ? Option.getOrUndefined(value) : value
    return instance == null ? Effect.fail(new NotFound()) : Effect.succeed(instance)
  })

/** The invalid arguments of all these as one error, within the limit. */
export const asOneError = (errors: ReadonlyArray<ServiceValidationError>): Stage<never> =>
  ArgumentLimits.use(({ maxIssues }) =>
    Effect.fail(new ServiceValidationError({ issues: errors.flatMap(({ issues }) => issues).slice(0, maxIssues) }))
  )

/** Runs every step, and reports the invalid arguments of all of them as one error. */
export const gatherIssues: <A>(steps: ReadonlyArray<Stage<A>>) => Stage<ReadonlyArray<A>> = Effect.fnUntraced(
  function* <A>(steps: ReadonlyArray<Stage<A>>) {
    const [values, errors] = [[] as Array<A>, [] as Array<ServiceValidationError>]
    for (const step of steps) {
      const result = yield* Effect.result(step)
      if (result._tag === "Success") values.push(result.success)
      else if (result.failure instanceof ServiceValidationError) errors.push(result.failure)
      else if (errors.length === 0) return yield* Effect.fail(result.failure)
    }
    return errors.length === 0 ? values : yield* asOneError(errors)
  }
)

export const validate = ({ validators }: Draft, subject: Subject): Stage<unknown> =>
  validators.length === 0
    ? Effect.void
    : gatherIssues(validators.map((validator) => Effect.suspend(() => settle(validator(subject)))))

export const requirePreconditions = ({ preconditions }: Draft, subject: Subject): Stage<void> =>
  preconditions.length === 0
    ? Effect.void
    : Effect.forEach(
        preconditions,
        ({ code, reason, status = 409, holds }) =>
          Effect.flatMapEager(settle(holds(subject)), (held) =>
            held === true ? Effect.void : Effect.fail(new PreconditionFailed({ code, message: reason, status }))
          ),
        { discard: true }
      )

/** Whose approval these subjects need before this caller may go on. */
export const approverNeeded: (
  draft: Draft,
  caller: Caller,
  subjects: ReadonlyArray<Subject>
) => Stage<GateRequest["needs"]> = Effect.fnUntraced(function* ({ approval }, caller, subjects) {
  if (!approval) return undefined
  const { by, when = () => true, distinct } = approval
  // Only `false` waives it.
  const applying = yield* Effect.findFirst(subjects, (subject) =>
    Effect.map(settle(when(subject)), (applies) => applies !== false)
  )
  if (Option.isNone(applying)) return undefined
  if (distinct) return "other_approver"
  return (yield* passes(by, caller)) ? undefined : "approver"
})
