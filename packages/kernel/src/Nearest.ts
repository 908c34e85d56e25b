const longest = 64

const distance = (a: string, b: string): number => {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at)
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1]
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + Number(a[i] !== b[j])))
    row = next
  }
  return row[b.length]!
}

const plain = (name: string): string => name.slice(0, longest).toLowerCase().replace(/[-_ ]/g, "")

/** The known names that are most like a mistaken one, the likeliest first. */
export const nearestNames = (name: string, known: Iterable<string>, count: number): ReadonlyArray<string> => {
  const given = plain(name)
  return Array.from(known, (candidate) => {
    const other = plain(candidate)
    return { candidate, unlikeness: distance(given, other) / Math.max(given.length, other.length, 1) }
  })
    .sort((a, b) => a.unlikeness - b.unlikeness)
    .slice(0, count)
    .map(({ candidate }) => candidate)
}
