import * as Equal from "effect/Equal"
import type * as Schema from "effect/Schema"

/** One value of a row. */
export interface Cell {
  readonly value: Schema.Json
  /** A generated id. It may stand for any other, so long as it stands for the same one everywhere. */
  readonly isId?: boolean
  /** Ids of two sequences are different ids, even where they are the same number. */
  readonly sequence?: string
  /** Set for any other generated value: what it may stand for. */
  readonly accepts?: (other: Schema.Json) => boolean
}

export interface Row {
  readonly table: string
  readonly stored: Schema.JsonObject
  /** By `table.column`, and further down in a JSON column. */
  readonly cells: ReadonlyMap<string, Cell>
}

/** What each id is taken for, in both directions. */
type Links = ReadonlyArray<readonly [from: string, to: string]>

const isLink = (cell: Cell, other: Cell) => (cell.isId || other.isId) && typeof cell.value === typeof other.value

/** Whether an actual value could be the expected one. */
export const agrees = (cell: Cell, other: Cell | undefined): boolean =>
  other !== undefined && (isLink(cell, other) || (cell.accepts?.(other.value) ?? Equal.equals(cell.value, other.value)))

/** The ids that must stand for each other for two rows to be the same, if they can be. */
const linksOf = (expected: Row, actual: Row): Links | undefined => {
  if (expected.cells.size !== actual.cells.size) return undefined
  const links: Array<Links[number]> = []
  for (const [path, cell] of expected.cells) {
    const other = actual.cells.get(path)
    if (!other || !agrees(cell, other)) return undefined
    if (!isLink(cell, other)) continue
    const [from, to] = [`expected ${cell.sequence} ${cell.value}`, `actual ${cell.sequence} ${other.value}`]
    links.push([from, to], [to, from])
  }
  return links
}

/** How often the search may go back before it settles for the pairs that it has. */
const mostTries = 100_000

/** Pairs off the rows that are the same but for generated values, and gives those that are left on each side. */
export const unmatched = (
  expected: ReadonlyArray<Row>,
  actual: ReadonlyArray<Row>
): readonly [missing: ReadonlyArray<Row>, extra: ReadonlyArray<Row>] => {
  // The rows with the fewest choices go first, since they tell which id is which.
  const wanted = expected
    .map((row) => ({ row, choices: actual.filter((other) => linksOf(row, other)) }))
    .sort((a, b) => a.choices.length - b.choices.length)
  const [linked, taken] = [new Map<string, string>(), new Set<Row>()]

  /** Gives a way to take the pair back, unless it contradicts an earlier one. */
  const pair = (row: Row, other: Row) => {
    if (taken.has(other)) return undefined
    const added: Array<string> = []
    const undo = () => {
      taken.delete(other)
      for (const from of added) linked.delete(from)
    }
    for (const [from, to] of linksOf(row, other)!) {
      if (!linked.has(from)) added.push(from)
      else if (linked.get(from) !== to) return void undo()
      linked.set(from, to)
    }
    taken.add(other)
    return undo
  }

  // A search for a way to pair them all. Its stack is a list, since a call may change thousands of rows.
  const made: Array<{ readonly choice: number; readonly undo: () => void }> = []
  for (let choice = 0, tries = 0; made.length < wanted.length;) {
    const { row, choices } = wanted[made.length]!
    if (choice < choices.length) {
      const undo = pair(row, choices[choice]!)
      if (undo) made.push({ choice, undo })
      choice = undo ? 0 : choice + 1
    } else {
      if (made.length === 0 || ++tries > mostTries) break
      const last = made.pop()!
      last.undo()
      choice = last.choice + 1
    }
  }

  const missing = wanted.slice(made.length).filter(({ row, choices }) => !choices.some((other) => pair(row, other)))
  return [missing.map(({ row }) => row), actual.filter((row) => !taken.has(row))]
}
