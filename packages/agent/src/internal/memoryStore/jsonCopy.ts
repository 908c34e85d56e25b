/** What a trip through JSON makes of a value. */
export const copy = <A>(value: A): A => {
  const text = JSON.stringify(value)
  return text === undefined ? (undefined as A) : JSON.parse(text)
}

const isPlainJson = (value: unknown): boolean => {
  if (typeof value === "number") return Number.isFinite(value) && !Object.is(value, -0)
  if (typeof value !== "object") return typeof value === "string" || typeof value === "boolean"
  if (value === null) return true
  const prototype = Object.getPrototypeOf(value)
  if (prototype === Array.prototype) {
    for (const item of value as Array<unknown>) if (!isPlainJson(item)) return false
    return true
  }
  if (prototype !== Object.prototype) return false
  for (const key in value) if (!isPlainJson(value[key as keyof object])) return false
  return true
}

/**
 * A record that a worker has made for the memory store, as a database would give it back, so that a test cannot pass on
 * a value that one would change. That is nearly always the record itself, and then its payload is kept only once.
 */
export const asStored = <A>(record: A): A => (record === undefined || isPlainJson(record) ? record : copy(record))
