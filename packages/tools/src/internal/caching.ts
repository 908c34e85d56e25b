import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "effect-spec-agents"
import { Containment, digestOf, Freshness, type GateRequest } from "#kernel"
import { RunContext } from "../RunContext.ts"
import type { ToolHooks } from "../ToolContract.ts"
import type { Shelf } from "./shelf.ts"

type Seeds = ReadonlyArray<Context.Key<unknown, unknown>>

interface Cache {
  readonly shelf: Shelf
  readonly seeds: Seeds
  /** The call that it is meant for. The calls of an agent inside that one have other keys. */
  readonly idempotencyKey: string
}

export const CurrentCache: Context.Reference<Cache | undefined> = Context.Reference<Cache | undefined>(
  "effect-spec-agents/CurrentCache",
  { defaultValue: () => undefined }
)

const identities = new WeakMap<object, string>()

/** Data by what it holds, and anything else by which one it is. */
const fingerprint = (value: unknown, above: ReadonlyArray<unknown> = []): unknown => {
  if (Object(value) !== value) return `${typeof value} ${String(value)}`
  if (above.includes(value)) return above.indexOf(value)
  const inner = (item: unknown) => fingerprint(item, [...above, value])
  const object = value as object
  if (object instanceof Date) return `Date ${object.getTime()}`
  if (Array.isArray(object) || object instanceof Map || object instanceof Set) return Array.from(object, inner)
  const fields = Object.entries(object)
  if ([Object.prototype, null].includes(Object.getPrototypeOf(object))) {
    return Object.fromEntries(fields.map(([key, item]) => [key, inner(item)]))
  }
  if (!identities.has(object)) identities.set(object, crypto.randomUUID())
  // An instance may be changed in place.
  return [identities.get(object), ...fields.flatMap(([, item]) => (Object(item) === item ? [] : inner(item)))]
}

/** A read whose permissions have been granted. */
export interface Read {
  /** What tells it from every other read, beside its principal, arguments and seeds. */
  readonly source: unknown
  readonly seeds: Seeds
  readonly request: GateRequest
  readonly hooks: ToolHooks
}

/** Runs `work`, which asks the gate itself, unless the call has a cache that holds its result. */
export const throughCache: <A extends Schema.Json, E, R>(
  read: Read,
  work: Effect.Effect<A, E, R>
) => Effect.Effect<A, E | ApprovalRequired, R | RunContext> = Effect.fnUntraced(function* (
  { source, seeds, request, hooks },
  work
) {
  const cache = yield* CurrentCache
  // Each trial of an eval has data of its own.
  if (!cache || (yield* Containment)) return yield* work
  const { deps, toolName, idempotencyKey } = yield* RunContext
  const allSeeds = [...seeds, ...cache.seeds]
  if (cache.idempotencyKey !== idempotencyKey || allSeeds.includes(RunContext)) return yield* work

  const context = yield* Effect.context<never>()
  const values = allSeeds.map((seed) => Context.getOrUndefined(context, seed))
  // The count of writes is taken before the read, so a write that overlaps it leaves the result under a dead key.
  const key = yield* digestOf(
    toolName,
    Freshness.writesOf(deps.user),
    fingerprint([source, deps.user, deps.state, values]),
    yield* request.arguments
  )
  const now = yield* Clock.currentTimeMillis
  const known = cache.shelf.get(key, now)
  if (known !== undefined)
    return (yield* hooks.gate(request, undefined)) ? JSON.parse(known) : yield* new ApprovalRequired()

  // A check that is asked on the way to a result would not be asked on the way to its copy.
  const outer = yield* Freshness.OnCheck
  let wasChecked = false
  const result = yield* Effect.provideService(work, Freshness.OnCheck, () => {
    wasChecked = true
    outer()
  })
  if (!wasChecked) cache.shelf.set(key, JSON.stringify(result), now)
  return result
})
