import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Principal } from "../Principal.ts"
import type { Change } from "../Rehearsal.ts"
import * as Checks from "./checks.ts"
import type { Call, Draft, Stage, Subject } from "./draft.ts"
import type { Signature, View } from "./signature.ts"

/** Takes down what one try of a call does, for its `onPreview`. */
export interface Watch {
  /** Stands around the service of one item. */
  readonly item: (subject: Subject, serve: Stage<unknown>) => Stage<unknown>
  readonly finish: (rows: ReadonlyArray<unknown>) => Stage<void>
}

const without = (json: Schema.Json, names: ReadonlyArray<string>): Schema.Json => {
  if (Array.isArray(json)) return json.map((item) => without(item, names))
  if (!Predicate.isObject(json)) return json
  const kept = Object.entries(json as Schema.JsonObject).filter(([name]) => !names.includes(name))
  return Object.fromEntries(kept.map(([name, value]) => [name, without(value, names)]))
}

export const watch = ({ preview, lookup, bulk }: Draft, signature: Signature, call: Call): Watch => {
  const changes: Array<Change> = []
  const principal = call.viewer ?? call.caller.principal
  const input = { ...call.caller, principal, shapes: Struct.pick(call.decoded.value, signature.shapeNames) }

  const show = ({ presenter, output }: View, rows: ReadonlyArray<unknown>, isBulk = false) =>
    Effect.suspend(() => presenter.mapRows(rows, input)).pipe(
      Effect.flatMap((items) => output.encode(isBulk ? { items } : items[0], call.audience ?? "client")),
      Effect.map((json) => without(json, preview?.ignore ?? []) as Schema.JsonObject),
      Effect.provideService(Principal, principal)
    )
  const showRow = (row: unknown) => (row == null ? Effect.succeed(null) : show(signature.preview!, [row]))

  return {
    item: Effect.fnUntraced(function* (subject, serve) {
      if (!preview) return yield* serve
      const before = yield* showRow(subject.instance)
      const row = yield* serve
      const after = yield* showRow(lookup ? yield* Checks.maybe(lookup(subject.args, call.caller)) : row)
      changes.push({ before, after })
      return row
    }),
    finish: (rows) => Effect.flatMap(show(signature, rows, bulk), (result) => call.onPreview!({ changes, result }))
  }
}
