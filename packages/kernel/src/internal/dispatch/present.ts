import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { Decoded } from "../../Arguments.ts"
import type { Args } from "../declaration/draft.ts"
import type { Dispatch } from "./dispatch.ts"
import type { Failure } from "./failures.ts"
import { querying } from "./transaction.ts"

/** What there is to present: a list's page, or else a row for each item. */
export interface Rows {
  readonly items: ReadonlyArray<unknown>
}

/** Turns rows into the JSON that this caller may see, and hands that to the host before the commit. */
export const present: (
  call: Dispatch,
  decoded: Decoded<Args>,
  served: Rows
) => Effect.Effect<Schema.JsonObject, Failure> = Effect.fnUntraced(function* (call, decoded, served) {
  const { draft, signature, caller, options, hooks } = call
  const shapes = draft.shapes ? Struct.pick(decoded.value, signature.shapeNames) : {}
  const input = { principal: caller.principal, call: caller.call, shapes }
  const mapped = Effect.suspend(() => signature.presenter.mapRows(served.items, input))
  const encode = (items: ReadonlyArray<unknown>) =>
    signature.output.encode(
      draft.kind === "list" || draft.bulk ? { ...served, items } : items[0],
      options.audience ?? "client"
    )
  const output = yield* querying(call, Effect.flatMap(mapped, encode))
  if (hooks.beforeCommit) yield* hooks.beforeCommit(output)
  return output
})
