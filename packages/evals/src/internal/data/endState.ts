import * as Array from "effect/Array"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import type { RowDifference } from "../../Trial.ts"
import { type Change, type Column, skipped } from "./changeLog.ts"
import { agrees, type Cell, type Row, unmatched } from "./matching.ts"

/** What some work did to a copy of the data. */
export interface EndState {
  readonly changes: ReadonlyArray<Change>
  /** The values that each sequence gave meanwhile, if it gave any. */
  readonly given: ReadonlyMap<string, readonly [from: bigint, until: bigint]>
  readonly startedAt: number
  readonly endedAt: number
}

/** What the reference calls do. Making them more than once shows which values are generated. */
export interface Reference {
  readonly first: EndState
  /** The same calls a second later. */
  readonly again: ReadonlyArray<Change>
  /** The same calls once the sequences have skipped ahead. Calls that name an id may do something else there. */
  readonly ahead: ReadonlyArray<Change>
}

/** How the app's tables are compared. */
export interface Rules {
  readonly columns: ReadonlyArray<Column>
  readonly ignore: ReadonlyArray<string>
  readonly ordered: Readonly<Record<string, string>>
}

type Leaf = readonly [path: string, value: Schema.Json]

/** The values in a row, those inside JSON columns too. */
const leavesOf = (value: Schema.Json, path: string): ReadonlyArray<Leaf> =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0
    ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, `${path}.${key}`))
    : [[path, value]]

const timeOf = (value: Schema.Json) =>
  typeof value === "string" && /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(value) ? Date.parse(value) : Number.NaN

/** Times are often stored in whole seconds. */
const slackMillis = 1000

/** The rows of each side that the other has no twin for. A row that one lost is still there on the other. */
const sidesOf = (reference: EndState, trial: EndState, cellsOf: (change: Change, state?: EndState) => Row) => {
  const side = (own: EndState, other: EndState) => [
    ...other.changes.flatMap((change) => (change.count < 0 ? Array.replicate(cellsOf(change), -change.count) : [])),
    ...own.changes.flatMap((change) => (change.count > 0 ? Array.replicate(cellsOf(change, own), change.count) : []))
  ]
  const [expected, actual] = [side(reference, trial), side(trial, reference)].map((rows) =>
    rows.map((row) => ({ ...row }))
  )
  const keyOf = ({ cells }: Row) =>
    [...cells.values()].some((cell) => cell.isId || cell.accepts) ? undefined : JSON.stringify([...cells].sort())
  const [waiting, twins] = [Array.groupBy(actual!, (row) => `${keyOf(row)}`), new Set<Row>()]
  for (const row of expected!) {
    const key = keyOf(row)
    const twin = key && waiting[key]?.pop()
    if (twin) twins.add(row).add(twin)
  }
  return [expected!, actual!].map((rows) => rows.filter((row) => !twins.has(row))) as [Array<Row>, Array<Row>]
}

/** Gives the rows of each list their places in it, or else all the same place. */
const placed = (rows: ReadonlyArray<Row>, ordered: Rules["ordered"], keepsOrder: boolean): ReadonlyArray<Row> => {
  const copies = rows.map((row) => ({ ...row, cells: new Map(row.cells) }))
  for (const [path, parent] of Object.entries(ordered)) {
    const items = copies.filter(({ cells }) => cells.has(path))
    const position = ({ cells }: Row) => Number(cells.get(path)!.value)
    for (const list of Object.values(Array.groupBy(items, ({ stored }) => JSON.stringify(stored[parent])))) {
      list.sort((a, b) => position(a) - position(b))
      list.forEach(({ cells }, place) => cells.set(path, { value: keepsOrder ? place : 0 }))
    }
  }
  return copies
}

/** Shows a missing row beside the extra one that is most like it, if they share half of their values. */
const paired = ([missing, extra]: ReturnType<typeof unmatched>): ReadonlyArray<RowDifference> => {
  const left = new Set(extra)
  const likeness = (one: Row, other: Row) =>
    [...one.cells].filter(([path, cell]) => agrees(cell, other.cells.get(path))).length / one.cells.size
  const changed = missing.map((row) => {
    const [best] = [...left]
      .map((other) => ({ other, likeness: likeness(row, other) }))
      .filter(({ likeness }) => likeness >= 0.5)
      .sort((a, b) => b.likeness - a.likeness)
    const { table, stored, cells } = row
    if (!best) return { table, expected: stored }
    const { other } = best
    left.delete(other)
    // A generated value is shown as the trial has it, so that only the real differences stand out.
    const expected = Record.map(stored, (value, column) => {
      const cell = cells.get(`${table}.${column}`)
      return best.likeness < 1 && cell && agrees(cell, other.cells.get(`${table}.${column}`))
        ? other.stored[column]!
        : value
    })
    return { table, expected, actual: other.stored }
  })
  return [...changed, ...[...left].map(({ table, stored }) => ({ table, actual: stored }))]
}

const isWithin = (range: readonly [bigint, bigint] | undefined, digits: string) =>
  range !== undefined && /^-?\d+$/.test(digits) && BigInt(digits) >= range[0] && BigInt(digits) < range[1]

/** Tells whether these rows have a value at a path. */
const finderIn = (changes: ReadonlyArray<Change>) => {
  const leaves = changes.flatMap(({ table, row }) => leavesOf(row, table))
  const found = new Set(leaves.map(([path, value]) => `${path} ${value}`))
  return (path: string, value: Schema.Json) => found.has(`${path} ${value}`)
}

/** The rows in which a trial's data differs from the reference's, but for generated values. */
export const differences = (
  { first: reference, again, ahead }: Reference,
  trial: EndState,
  { columns, ignore, ordered }: Rules
): ReadonlyArray<RowDifference> => {
  const sequences = new Map(columns.map(({ table, column, sequence }) => [`${table}.${column}`, sequence]))
  const [isRepeated, isAhead] = [finderIn(again), finderIn(ahead)]

  /** Whether a value holds a sequence's number that no foreign key tells of, as `INV-0042` does. */
  const followsSequence = (path: string, value: Schema.Json) => {
    const moved = String(value).replace(/\d+/g, (digits) =>
      [...reference.given.values()].some((range) => isWithin(range, digits))
        ? String(BigInt(digits) + skipped).padStart(digits.length, "0")
        : digits
    )
    return !isAhead(path, value) && isAhead(path, moved)
  }

  const cellOf = ([path, value]: Leaf, state: EndState | undefined): Cell => {
    const sequence = sequences.get(path) ?? undefined
    if (sequence) return { value, sequence, isId: isWithin(state?.given.get(sequence), String(value)) }
    if (state !== reference) return { value }
    if (isRepeated(path, value)) return followsSequence(path, value) ? { value, sequence: path, isId: true } : { value }
    if (typeof value !== "string") return { value, accepts: (other) => typeof other === typeof value }
    if (Number.isNaN(timeOf(value))) return { value, isId: true }
    // A generated time must be as far from the trial as this one is from the reference.
    const accepts = (other: Schema.Json) =>
      timeOf(other) - timeOf(value) >= trial.startedAt - reference.endedAt - slackMillis &&
      timeOf(other) - timeOf(value) <= trial.endedAt - reference.startedAt + slackMillis
    return { value, accepts }
  }
  const rowOf = ({ table, row }: Change, state?: EndState): Row => {
    const stored = Record.filter(row, (_, column) => !ignore.includes(table) && !ignore.includes(`${table}.${column}`))
    return { table, stored, cells: new Map(leavesOf(stored, table).map((leaf) => [leaf[0], cellOf(leaf, state)])) }
  }

  const sides = sidesOf(reference, trial, rowOf).map((rows) => rows.filter(({ table }) => !ignore.includes(table)))
  const compare = (keepsOrder: boolean) =>
    paired(unmatched(placed(sides[0]!, ordered, keepsOrder), placed(sides[1]!, ordered, keepsOrder)))
  // One missing row would put the rest of its list out of place, so order is looked at last.
  const inContent = compare(false)
  return inContent.length > 0 ? inContent : compare(true)
}
