const throughText = (value: unknown): unknown => {
  const text = JSON.stringify(value)
  return text === undefined ? undefined : JSON.parse(text)
}

const copyOf = (value: unknown): unknown => {
  if (typeof value === "string" || typeof value === "boolean" || value === null || value === undefined) return value
  if (typeof value === "number") return Number.isFinite(value) ? value + 0 : null
  if (typeof value !== "object" || "toJSON" in value) return throughText(value)
  if (Array.isArray(value)) {
    const items: Array<unknown> = []
    for (const item of value) items.push(copyOf(item) ?? null)
    return items
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return throughText(value)
  const fields: Record<string, unknown> = {}
  for (const key of Object.keys(value)) {
    if (key === "__proto__") return throughText(value)
    const item = copyOf((value as Record<string, unknown>)[key])
    if (item !== undefined) fields[key] = item
  }
  return fields
}

/**
 * What a trip through JSON makes of a value, so that a test on the memory store cannot pass on one that a database
 * would change. Plain data is copied without the text in between.
 */
export const copy = <A>(value: A): A => copyOf(value) as A
