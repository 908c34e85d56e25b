import * as Array from "effect/Array"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type Fragment, fragment, literal } from "effect/sql/Statement"
import { StoreError } from "effect-spec-agents/agent"

/** How a table's rows become records. A row that does not fit its Schema fails with its table and key. */
export interface Reader<Row, A> {
  /** What to select. Columns are always named, so that a later release can add one meanwhile. */
  readonly columns: Fragment
  readonly decode: (row: Row) => Effect.Effect<A, StoreError>
  readonly decodeAll: (rows: ReadonlyArray<Row>) => Effect.Effect<Array<A>, StoreError>
  /** Logs and leaves out the damaged ones, for work in which one row must not hold up the others. */
  readonly decodeSound: (rows: ReadonlyArray<Row>) => Effect.Effect<Array<A>>
}

export interface ReaderOptions<Row, A> {
  readonly table: string
  /** The columns by which an operator finds a row. They are selected besides `columns`. */
  readonly key: ReadonlyArray<string>
  readonly columns: string
  /** Puts the columns together. It may throw where one is not the JSON that it should be. */
  readonly toRecord: (row: Row) => A
}

/**
 * The Schema checks a record and does not rebuild it. So its keys keep their order, and those that a later release has
 * added survive a rolling deploy.
 */
export const reader = <Row extends object, A>(
  schema: Schema.Codec<A, unknown>,
  { table, key, columns, toRecord }: ReaderOptions<Row, NoInfer<A>>
): Reader<Row, A> => {
  const check = Schema.decodeUnknownResult(schema)

  const damaged = (row: Row, fault: string) => {
    const where = key.map((column) => `${column} = ${Reflect.get(row, column)}`).join(" and ")
    return new StoreError({
      message: `The row of ${table} where ${where} is damaged. Repair it, or restore it from a backup. ${fault}`
    })
  }

  const read = (row: Row): Result.Result<A, StoreError> =>
    // The parser's own message would quote what is stored.
    Result.try({ try: () => toRecord(row), catch: () => "A column does not hold the JSON that it should." }).pipe(
      Result.flatMap((record) =>
        Result.mapBoth(check(record), { onSuccess: () => record, onFailure: (e) => e.message })
      ),
      Result.mapError((fault) => damaged(row, fault))
    )

  return {
    columns: fragment([literal([...key, columns].join(", "))]),
    decode: (row) => Effect.fromResult(read(row)),
    decodeAll: (rows) => Effect.fromResult(Result.all(rows.map(read))),
    decodeSound: (rows) => {
      const results = rows.map(read)
      const logged = Effect.forEach(Array.getFailures(results), ({ message }) => Effect.logError(message))
      return Effect.as(logged, Array.getSuccesses(results))
    }
  }
}
