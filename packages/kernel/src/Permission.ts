import * as Effect from "effect/Effect"
import type { Caller } from "./CallContext.ts"
import { DeclarationError } from "./Errors.ts"
import { isCheck } from "./internal/declaration/isCheck.ts"
import { attempt, type Outcome, settle } from "./internal/dispatch/outcome.ts"

/** What a check sees before any lookup. */
export interface CheckInput<Args = unknown> extends Caller {
  readonly args: Args
}

/** What a check sees once the row is found. */
export interface RowInput<Row, Args = unknown> extends CheckInput<Args> {
  readonly instance: Row
}

/** A check's answer before the lookup: yes, no, or what remains to be asked about the row. */
export type Verdict<Row, E, R> = boolean | ((instance: Row) => Outcome<boolean, E, R>)

/** Who may make a call. Build one with `Permission.make` or `Permission.row`. */
export interface PermissionCheck<in Args = unknown, in Row = unknown, out E = never, out R = never> {
  /** The check in words, for people who read the catalog. */
  readonly description: string
  readonly needsInstance: boolean
  /** `negated` is set under `noneOf`, where an answer that is no boolean must count against the caller too. */
  readonly ask: (input: CheckInput<Args>, negated: boolean) => Outcome<Verdict<Row, E, R>, E, R>
}

type AnyCheck = PermissionCheck<never, never, unknown, unknown>
type Checks = readonly [AnyCheck, ...ReadonlyArray<AnyCheck>]
type Composed<Members extends Checks> = [Members[number]] extends [
  PermissionCheck<infer Args, infer Row, infer E, infer R>
]
  ? PermissionCheck<Args, Row, E, R>
  : never

const answer = <E, R>(outcome: Outcome<boolean, E, R>, negated: boolean): Outcome<boolean, E, R> =>
  typeof outcome === "boolean"
    ? outcome
    : Effect.map(settle(outcome), (value) => (negated ? value !== false : value === true))

/**
 * A check on the principal, the arguments and the call. It is asked before any lookup. Only `true` grants.
 *
 * ```ts
 * const IsStaff = Permission.make(({ principal }) => principal.role === "staff", "is staff")
 * ```
 */
export const make = <Args = unknown, E = never, R = never>(
  test: (input: CheckInput<Args>) => Outcome<boolean, E, R>,
  description = "passes a check"
): PermissionCheck<Args, unknown, E, R> => ({
  description,
  needsInstance: false,
  ask: (input, negated) => answer(test(input), negated)
})

/**
 * A check that also sees the row. On a list it is asked of every row of the page.
 *
 * ```ts
 * const IsOwner = Permission.row<{ ownerId: string }>(({ principal, instance }) => instance.ownerId === principal.id)
 * ```
 */
export const row = <Row, Args = unknown, E = never, R = never>(
  test: (input: RowInput<Row, Args>) => Outcome<boolean, E, R>,
  description = "passes a check on the row"
): PermissionCheck<Args, Row, E, R> => ({
  description,
  needsInstance: true,
  ask:
    ({ principal, call, args }, negated) =>
    (instance: Row) =>
      answer(test({ principal, call, args, instance }), negated)
})

/**
 * Anyone who has signed in. Dispatch refuses everybody else before it asks a check.
 *
 * ```ts
 * .permissions(Permission.SignedIn)
 * ```
 */
export const SignedIn: PermissionCheck = make(() => true, "is signed in")

// Asks the members in turn until one gives the `decisive` answer, at either level.
const compose =
  (name: string, decisive: boolean, negates: boolean) =>
  <const Members extends Checks>(...members: Members): Composed<Members> => {
    if (members.length === 0) throw new DeclarationError(name, "the list is empty; give it at least one check.")
    if (!members.every(isCheck)) {
      throw new DeclarationError(name, "every member must be a check; Unrestricted stands alone.")
    }
    const conclude = (isDecided: boolean) => (isDecided === decisive) !== negates
    const composed: AnyCheck = {
      description: `${name}(${members.map((member) => member.description).join(", ")})`,
      needsInstance: members.some((member) => member.needsInstance),
      ask: Effect.fnUntraced(function* (input, negated) {
        const remaining: Array<(instance: never) => Outcome<boolean, unknown, unknown>> = []
        for (const member of members) {
          const verdict = yield* attempt(() => member.ask(input, negated !== negates))
          if (typeof verdict === "function") remaining.push(verdict)
          else if ((verdict === true) === decisive) return conclude(true)
        }
        if (remaining.length === 0) return conclude(false)
        return (instance: never) =>
          Effect.findFirst(remaining, (ask) =>
            Effect.map(
              attempt(() => ask(instance)),
              (answer) => (answer === true) === decisive
            )
          ).pipe(Effect.map((decider) => conclude(decider._tag === "Some")))
      })
    }
    return composed as Composed<Members>
  }

/**
 * Passes if all of the checks do.
 *
 * ```ts
 * const MayRefund = Permission.allOf(IsStaff, IsOwner)
 * ```
 */
export const allOf: <const Members extends Checks>(...members: Members) => Composed<Members> = compose(
  "allOf",
  false,
  false
)

/**
 * Passes if one of the checks does. That one check must pass both before the lookup and on the row.
 *
 * ```ts
 * const MayRead = Permission.anyOf(IsStaff, IsOwner)
 * ```
 */
export const anyOf: <const Members extends Checks>(...members: Members) => Composed<Members> = compose(
  "anyOf",
  true,
  false
)

/** No member passes. A member that looks at the row is heard out before its answer is negated. */
export const noneOf: <const Members extends Checks>(...members: Members) => Composed<Members> = compose(
  "noneOf",
  true,
  true
)
