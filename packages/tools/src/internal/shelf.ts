/** Texts by key, for a time and within a size. */
export interface Shelf {
  readonly get: (key: string, now: number) => string | undefined
  readonly set: (key: string, text: string, now: number) => void
}

export const makeShelf = (limits: Readonly<Record<"lifetime" | "maxEntries" | "maxSize", number>>): Shelf => {
  // A Map keeps its order, so the least recently used is the first.
  const entries = new Map<string, { readonly text: string; readonly expiresAt: number }>()
  let size = 0
  const remove = (key: string) => {
    size -= entries.get(key)?.text.length ?? 0
    entries.delete(key)
  }
  return {
    get: (key, now) => {
      const entry = entries.get(key)
      if (!entry || entry.expiresAt <= now) return void remove(key)
      entries.delete(key)
      entries.set(key, entry)
      return entry.text
    },
    set: (key, text, now) => {
      remove(key)
      if (text.length > limits.maxSize) return
      entries.set(key, { text, expiresAt: now + limits.lifetime })
      size += text.length
      for (const oldest of entries.keys()) {
        if (entries.size <= limits.maxEntries && size <= limits.maxSize) break
        remove(oldest)
      }
    }
  }
}
