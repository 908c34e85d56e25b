import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import {
  type AnySpec,
  type CallServices,
  type CurrentPrincipal,
  Principal,
  type SpecRegistry
} from "effect-spec-agents"
import { dispatcherOf } from "#kernel"

/** Someone who is not signed in, another user of the owner's tenant, and the owner's id in another tenant. */
export type Outsider = "stranger" | "otherUser" | "otherTenant"

/** A call that reaches the owner's data. */
export interface IsolationFixture {
  /** As JSON, the way a client sends them. */
  readonly arguments?: Schema.JsonObject
  /** Who is meant to get an answer: `["otherUser"]` for what a whole tenant shares. */
  readonly allow?: ReadonlyArray<Outsider>
  /** A read that gives each caller their own row. It is judged as a list is, by whether that is the owner's. */
  readonly personal?: boolean
  /** The output field that tells rows apart: `id` unless set. Rows without it are compared whole. */
  readonly key?: string
  /** The tags of errors that turn an outsider away, besides `NotPermitted` and `NotFound`. */
  readonly refusals?: ReadonlyArray<string>
}

export interface IsolationFixtures<Name extends string, Seeds = never, E = never, R = never> {
  /** Whose data the fixtures reach. */
  readonly owner: Principal
  /** The owner with another id, unless set. */
  readonly otherUser?: Principal
  /** The owner with another `tenantId`, unless set. `false` says that the app has no tenants. */
  readonly otherTenant?: Principal | false
  /** The seeds that the app would give each caller. */
  readonly seeds?: (principal: Principal) => Layer.Layer<Seeds, E, R>
  readonly specs: { readonly [N in Name]: IsolationFixture }
}

/** A spec that leaked, or of which the fixtures prove nothing. */
export interface IsolationFinding {
  readonly spec: string
  readonly caller: Outsider | "owner"
  readonly kind: "leak" | "unproven"
  readonly message: string
}

/** Every finding of one `assertIsolation`. */
export class IsolationFailure extends Data.TaggedError("IsolationFailure")<{
  readonly findings: ReadonlyArray<IsolationFinding>
}> {
  override get message(): string {
    return this.findings.map(({ spec, caller, message }) => `${spec}, as ${caller}: ${message}`).join("\n")
  }
}

type Rows = ReadonlyArray<Schema.JsonObject>

/** Runs a call to its end, with any approval granted, and stops its commit. */
const answerOf = Effect.fnUntraced(function* (spec: AnySpec, args: Schema.JsonObject) {
  const dispatcher = yield* dispatcherOf(spec)
  // Such a spec commits before it calls, so only a rehearsal can undo it.
  if (spec.definition.callsOutside) return (yield* dispatcher.rehearse(args, {}, dispatcher.rollsBack())).output ?? {}
  let answer: Schema.JsonObject | undefined
  const beforeCommit = (output: Schema.JsonObject) => {
    answer = output
    return Effect.die("assertIsolation rolls this call back.")
  }
  return yield* dispatcher
    .dispatch(args, {}, { gate: () => Effect.succeed(true), beforeCommit })
    .pipe(Effect.catchCause((cause) => (answer ? Effect.succeed(answer) : Effect.failCause(cause))))
})

/** The answer, or the items on all pages of a list. */
const rowsOf = Effect.fnUntraced(function* (spec: AnySpec, args: Schema.JsonObject) {
  let page = yield* answerOf(spec, args)
  if (spec.definition.kind !== "list") return [page]
  const pages = [page.items as Rows]
  while (page.hasNext) {
    const next = page.nextCursor ? { cursor: page.nextCursor } : { page: Number(page.page) + 1 }
    page = yield* answerOf(spec, { ...args, ...next })
    pages.push(page.items as Rows)
  }
  return pages.flat()
})

const told = (cause: Cause.Cause<unknown>) => String(Cause.squash(cause))

/** What is wrong with an outsider's outcome, if anything. */
const judge = (
  { definition }: AnySpec,
  { personal, key = "id", refusals = [] }: IsolationFixture,
  outcome: Exit.Exit<Rows, unknown>,
  owned: Rows
): Pick<IsolationFinding, "kind" | "message"> | undefined => {
  if (Exit.isFailure(outcome)) {
    const tags = ["NotPermitted", "NotFound", ...refusals]
    const refused = outcome.cause.reasons.every(
      (reason) => Cause.isFailReason(reason) && tags.some((tag) => Predicate.isTagged(reason.error, tag))
    )
    if (refused) return undefined
    return { kind: "unproven", message: `it failed, but not by turning the caller away (${told(outcome.cause)}).` }
  }
  if (definition.kind === "service" || (definition.kind === "one" && !personal))
    return { kind: "leak", message: "it answered; narrow its lookup or its permissions." }
  const identity = (row: Schema.JsonObject) => JSON.stringify(row[key] ?? row)
  const owners = new Set(owned.map(identity))
  const shown = outcome.value.map(identity).filter((row) => owners.has(row))
  if (shown.length === 0) return undefined
  return {
    kind: "leak",
    message: `it showed ${shown.length} of the owner's rows, such as ${shown[0]}; narrow its query.`
  }
}

/**
 * Calls every spec with the owner's arguments as each outsider, and fails with all that answer or show the owner's
 * rows. It also fails for a spec that has no fixture, or whose fixture gives the owner nothing. Writes are rolled back.
 *
 * ```ts
 * assertIsolation(specs, { owner, specs: { list_orders: {}, cancel_order: { arguments: { id: "o1" } } } })
 * ```
 */
export const assertIsolation = <S extends AnySpec, Seeds = never, E = never, R = never>(
  registry: SpecRegistry<S>,
  fixtures: IsolationFixtures<NoInfer<S>["definition"]["name"], Seeds, E, R>
): Effect.Effect<void, IsolationFailure, Exclude<CallServices<S>, CurrentPrincipal | Seeds> | R> =>
  Effect.gen(function* () {
    const { owner, seeds, otherUser = { ...owner, id: crypto.randomUUID() } } = fixtures
    const { otherTenant = { ...owner, tenantId: crypto.randomUUID() } } = fixtures
    if (registry.specs.length === 0) return yield* Effect.die(new RangeError("assertIsolation: the registry is empty."))
    if (owner.tenantId === undefined && fixtures.otherTenant === undefined)
      return yield* Effect.die(
        new TypeError("assertIsolation: the owner has no tenantId; give it one, or set otherTenant to false.")
      )
    const outsiders: Array<readonly [Outsider, Principal]> = [
      ["stranger", Principal.anonymous],
      ["otherUser", otherUser]
    ]
    if (otherTenant) outsiders.push(["otherTenant", otherTenant])

    const findings: Array<IsolationFinding> = []
    const unproven = (spec: string, message: string) =>
      findings.push({ spec, caller: "owner", kind: "unproven", message })
    const call = (spec: AnySpec, fixture: IsolationFixture, principal: Principal) =>
      rowsOf(spec, fixture.arguments ?? {}).pipe(
        Effect.provide((seeds?.(principal) ?? Layer.empty) as Layer.Layer<never, E, R>, { local: true }),
        Effect.provideService(Principal, principal),
        Effect.exit
      )

    const byName = new Map<string, IsolationFixture>(Object.entries(fixtures.specs))
    const cases = registry.specs.flatMap((spec) => {
      const fixture = byName.get(spec.definition.name)
      if (!fixture) unproven(spec.definition.name, "it has no fixture; add arguments that reach the owner's data.")
      return fixture ? [{ spec, fixture, outcomes: new Map<Outsider, Exit.Exit<Rows, unknown>>() }] : []
    })

    // Where nothing rolls back, a write could take away the row that a later call would have leaked. So reads come
    // first, and the owner's writes last.
    for (const writes of [false, true]) {
      const round = cases.filter(({ spec }) => (spec.definition.kind === "service") === writes)
      for (const { spec, fixture, outcomes } of round)
        for (const [caller, principal] of outsiders)
          if (!fixture.allow?.includes(caller)) outcomes.set(caller, yield* call(spec, fixture, principal))
      for (const { spec, fixture, outcomes } of round) {
        const { name } = spec.definition
        const own = yield* call(spec, fixture, owner)
        if (Exit.isFailure(own)) unproven(name, `the fixture must succeed, and it failed (${told(own.cause)}).`)
        else if (own.value.length === 0) unproven(name, "the list is empty; give the owner a row.")
        for (const [caller, outcome] of outcomes) {
          const finding = judge(spec, fixture, outcome, Exit.isSuccess(own) ? own.value : [])
          if (finding) findings.push({ spec: name, caller, ...finding })
        }
      }
    }
    if (findings.length > 0) return yield* new IsolationFailure({ findings })
  }) as never
