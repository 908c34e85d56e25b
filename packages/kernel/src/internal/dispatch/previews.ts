import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Principal } from "../../Principal.ts"
import type { Change, KeptChange } from "../../Rehearsal.ts"
import type { Call } from "./call.ts"
import * as Checks from "./checks.ts"
import type { Draft, Subject } from "../declaration/draft.ts"
import type { Signature, View } from "../declaration/signature.ts"
import type { Task } from "./stage.ts"

/** Takes down what one try of a call does, for its `onPreview` and `onChanges`. */
export interface Watch {
  /** Stands around the service of one item. */
  readonly item: (subject: Subject, serve: Task<unknown>) => Task<unknown>
  readonly finish: (rows: ReadonlyArray<unknown>) => Task<void>
}

const without = (json: Schema.Json, names: ReadonlyArray<string>): Schema.Json => {
  if (Array.isArray(json)) return json.map((item) => without(item, names))
  if (!Predicate.isObject(json)) return json
  const kept = Object.entries(json as Schema.JsonObject).filter(([name]) => !names.includes(name))
  return Object.fromEntries(kept.map(([name, value]) => [name, without(value, names)]))
}

export const unseal = ({ preview }: Draft, signature: Signature, { before, after }: Change): Task<Change> => {
  const open = (row: Change["before"]) =>
    row && signature.preview
      ? Effect.map(signature.preview.output.unseal(row), (json) => without(json, preview?.ignore ?? []) as typeof json)
      : Effect.succeed(null)
  return Effect.all({ before: open(before), after: open(after) })
}

export const watch = ({ preview, lookup, bulk }: Draft, signature: Signature, call: Call): Watch => {
  const { caller } = call
  const { onPreview, onChanges, viewer = caller.principal, audience = "client" } = call.options
  const [changes, kept, ignore] = [[] as Array<Change>, [] as Array<KeptChange>, preview?.ignore ?? []]
  const shapes = Struct.pick(call.decoded.value, signature.shapeNames)
  const nobody = { ...Principal.anonymous, tenantId: caller.principal.tenantId }

  const present = ({ presenter }: View, rows: ReadonlyArray<unknown>, principal: Principal) =>
    Effect.suspend(() => presenter.mapRows(rows, { ...caller, principal, shapes }))

  const show = (view: View, rows: ReadonlyArray<unknown>, principal: Principal, to: typeof audience, isBulk = false) =>
    present(view, rows, principal).pipe(
      Effect.flatMap((items) => view.output.encode(isBulk ? { items } : items[0], to)),
      Effect.map((json) => without(json, ignore) as Schema.JsonObject),
      Effect.provideService(Principal, principal)
    )

  // A presenter may give more to some principals, and what it gives the caller is not an approver's to see.
  const seal = (view: View, row: unknown) =>
    present(view, [row], nobody).pipe(
      Effect.flatMap(([item]) => view.output.seal(item)),
      Effect.provideService(Principal, nobody)
    )

  const showRow = Effect.fnUntraced(function* (row: unknown) {
    const [view, keeps] = [signature.preview!, row != null && onChanges]
    return {
      shown: row != null && onPreview ? yield* show(view, [row], viewer, audience) : null,
      own: keeps ? yield* show(view, [row], caller.principal, "client") : null,
      sealed: keeps ? yield* seal(view, row) : null
    }
  })

  return {
    item: Effect.fnUntraced(function* (subject, serve) {
      if (!preview) return yield* serve
      const before = yield* showRow(subject.instance)
      const row = yield* serve
      const after = yield* showRow(lookup ? yield* Checks.maybe(lookup(subject.args, caller)) : row)
      const change = (form: keyof typeof before) => ({ before: before[form], after: after[form] })
      changes.push(change("shown"))
      kept.push({ own: change("own"), sealed: change("sealed"), ignore })
      return row
    }),
    finish: Effect.fnUntraced(function* (rows) {
      if (onPreview) yield* onPreview({ changes, result: yield* show(signature, rows, viewer, audience, bulk) })
      if (onChanges) yield* onChanges(kept)
    })
  }
}
