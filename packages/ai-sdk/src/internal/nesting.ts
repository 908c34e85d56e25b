/** JSON with the containers at `depth` emptied. Dispatch refuses it as it would the whole, at the same path. */
export const cutAt = (value: unknown, depth: number): unknown => {
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return depth === 0 ? [] : value.map((item) => cutAt(item, depth - 1))
  return depth === 0
    ? {}
    : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cutAt(item, depth - 1)]))
}
