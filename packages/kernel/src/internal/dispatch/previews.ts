import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { Decoded } from "../../Arguments.ts"
import { Principal } from "../../Principal.ts"
import type { Args, Draft, Subject } from "../declaration/draft.ts"
import type { Signature } from "../declaration/signature.ts"
import type { Change, KeptChange } from "./changes.ts"
import { maybe } from "./checks.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"

const without = <A extends Schema.Json>(json: A, names: ReadonlyArray<string> = []): A => {
  const strip = (json: Schema.Json): Schema.Json => {
    if (Array.isArray(json)) return json.map(strip)
    if (!Predicate.isObject(json)) return json
    const kept = Object.entries(json as Schema.JsonObject).filter(([name]) => !names.includes(name))
    return Object.fromEntries(kept.map(([name, value]) => [name, strip(value)]))
  }
  return strip(json) as A
}

export const unseal = ({ preview }: Draft, signature: Signature, { before, after }: Change): Effect.Effect<Change> => {
  const open = (row: Change["before"]) =>
    row && signature.preview
      ? Effect.map(signature.preview.output.unseal(row), (json) => without(json, preview?.ignore))
      : Effect.succeed(null)
  return Effect.all({ before: open(before), after: open(after) })
}

/** A row as the caller sees it, and sealed for approvers. */
const snapshot = Effect.fnUntraced(function* (
  { draft, signature, caller }: Dispatch,
  decoded: Decoded<Args>,
  row: unknown
) {
  if (row == null) return { own: null, sealed: null }
  const { presenter, output } = signature.preview!
  const shapes = Struct.pick(decoded.value, signature.shapeNames)
  const shownTo = (principal: Principal, encode: (value: unknown) => Effect.Effect<Schema.JsonObject>) =>
    Effect.suspend(() => presenter.mapRows([row], { ...caller, principal, shapes })).pipe(
      Effect.flatMap(([value]) => encode(value)),
      Effect.provideService(Principal, principal)
    )
  const own = yield* shownTo(caller.principal, (value) => output.encode(value, "client"))
  // A presenter may give more to some principals, and what it gives the caller is not an approver's to see.
  const sealed = yield* shownTo({ ...Principal.anonymous, tenantId: caller.principal.tenantId }, output.seal)
  return { own: without(own, draft.preview?.ignore), sealed }
})

/** Runs one item's write, and takes down its row before and after. */
export const watched: <E>(
  call: Dispatch,
  decoded: Decoded<Args>,
  subject: Subject,
  write: Effect.Effect<unknown, E>
) => Effect.Effect<{ readonly row: unknown; readonly change: KeptChange }, E | Failure> = Effect.fnUntraced(
  function* (call, decoded, subject, write) {
    const { lookup, preview } = call.draft
    const before = yield* snapshot(call, decoded, subject.instance)
    const row = yield* write
    const after = yield* snapshot(call, decoded, lookup ? yield* maybe(() => lookup(subject.args, call.caller)) : row)
    const change = (form: "own" | "sealed") => ({ before: before[form], after: after[form] })
    return { row, change: { own: change("own"), sealed: change("sealed"), ignore: preview?.ignore ?? [] } }
  }
)
