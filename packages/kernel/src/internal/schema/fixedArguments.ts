import type * as Schema from "effect/Schema"
import type { ServerArguments } from "../../ServerArguments.ts"

/** The server arguments that keep the `fixed` names of an earlier call as they were. A bulk call has them in each item. */
export const asFixed = (asked: Schema.JsonObject, fixed: ReadonlyArray<string>, isBulk: boolean): ServerArguments => {
  const values = { ...asked, ...(isBulk && (asked.items as Array<Schema.JsonObject>)[0]) }
  const bound = Object.fromEntries(fixed.filter((name) => values[name] != null).map((name) => [name, values[name]]))
  return { bound, withheld: fixed }
}
