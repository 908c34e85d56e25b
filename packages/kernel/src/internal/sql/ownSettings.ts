import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { type Fiber, getCurrent } from "effect/Fiber"
import type { Connection } from "effect/sql/SqlConnection"
import type { Caller } from "../../CallContext.ts"
import { type Level, Secured, type Statement } from "./security.ts"

// A nested dispatch's settings hold for the whole connection, so a query beside it would see another's rows. Such a
// query is refused. To make it wait could deadlock, if the dispatch awaits its result.

export const newLevel = (caller: Caller, outer: Level | undefined): Level => ({
  caller,
  outer,
  said: [],
  origin: outer && Equal.equals(caller.principal, outer.caller.principal) ? outer.origin : caller
})

/** A hook may read more than the principal. Its settings are the outer call's only while its statements are the same. */
export const noteIfHook = ({ level, isHook }: Secured, statements: ReadonlyArray<Statement>): void => {
  for (const statement of isHook ? statements : []) {
    if (!Equal.equals(statement, level.outer?.said[level.said.length])) level.origin = level.caller
    level.said.push(statement)
  }
}

const admit = (fiber: Fiber<unknown, unknown>, statements: ReadonlyArray<Statement>): void => {
  const secured = fiber.getRef(Secured)
  if (!secured) return
  noteIfHook(secured, statements)
  const [own, held] = [secured.level, secured.settings.of]
  if (own.origin === held.origin) return
  throw new Error(
    `${own.caller.call.action}: a query ran beside ${held.caller.call.action}, which has other row security settings; run them one after the other.`
  )
}

const check = (statements: ReadonlyArray<Statement>) => Effect.withFiberSucceed((fiber) => admit(fiber, statements))

/** The settings may change while a query waits for the connection, so they are checked as it ends too. */
export const checked = <A, E, R>(
  statements: ReadonlyArray<Statement>,
  query: Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => Effect.andThen(check(statements), Effect.tap(query, check([])))

/** What opens and closes a nested dispatch, and reads no rows. */
const control = /^(savepoint|release|rollback)\b|^select 1$/i

const checking =
  <Rest extends Array<unknown>, A, E>(execute: (...args: [...Statement, ...Rest]) => Effect.Effect<A, E>) =>
  (text: string, params: ReadonlyArray<unknown>, ...rest: Rest) =>
    control.test(text) ? execute(text, params, ...rest) : checked([[text, params]], execute(text, params, ...rest))

/** The connection's ways to query, each of which dies unless the settings are its own fiber's. */
export const underOwnSettings = (connection: Connection): Connection => ({
  execute: checking(connection.execute.bind(connection)),
  executeRaw: checking(connection.executeRaw.bind(connection)),
  executeValues: checking(connection.executeValues.bind(connection)),
  executeValuesUnprepared: checking(connection.executeValuesUnprepared.bind(connection)),
  executeUnprepared: checking(connection.executeUnprepared.bind(connection)),
  // Checked as it opens, without `effect/Stream`, which would slow the kernel's import. It then has the connection.
  executeStream: (text, params, transform) => {
    admit(getCurrent()!, [[text, params]])
    return connection.executeStream(text, params, transform)
  },
  ...(connection.executeBatch && {
    executeBatch: (statements) => checked(statements, connection.executeBatch!(statements))
  })
})
