import type { Json } from "../api/wire.ts"
import { inWords, isList, isObject } from "../parts/format.ts"

export interface Difference {
  readonly field: ReadonlyArray<string>
  readonly before: Json | undefined
  readonly after: Json | undefined
}

/** The innermost fields that differ. A row that is new or deleted differs in each of its own. */
export const differences = (
  before: Json | undefined,
  after: Json | undefined,
  field: ReadonlyArray<string> = []
): ReadonlyArray<Difference> => {
  if (JSON.stringify(before) === JSON.stringify(after)) return []
  const areLists = isList(before) && isList(after)
  if (!areLists && !(isObject(before) && isObject(after))) return [{ field, before, after }]
  const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))]
  return [...new Set([...old.keys(), ...next.keys()])].flatMap((key) =>
    differences(old.get(key), next.get(key), [...field, areLists ? String(Number(key) + 1) : inWords(key)])
  )
}
