import type { PgPoolConfig } from "@effect/sql-pg/PgClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import type { Scope } from "effect/Scope"
import { Line, patienceMillis } from "./line.ts"
import { type Census, namePrefix, type Session, takeCensus } from "./sessions.ts"

// After a failover, a connection stays open and nothing comes. A slow query looks the same from here, so no timeout can
// tell them apart. The server can: it is asked what each quiet connection's session is doing.

/** A line that has had its answer may only have had a part of it, so it is asked about too, less often. */
const restingMillis = 20_000
/** How long the server may answer on no connection, old or new, before all are given up. */
const unreachableMillis = 15_000
/** What the network and the two clocks may add. */
const slackMillis = 1000

export interface Watch {
  /** How the names of its connections begin. */
  readonly node: string
  /** The settings of a pool whose connections are watched. Do not spread them: two are getters. */
  readonly config: (own?: Pick<PgPoolConfig, "maxConnections" | "prepare">) => PgPoolConfig
  /** Fails every statement that is waiting for the server. */
  readonly hangUp: Effect.Effect<void>
}

/** A line in one spell of quiet. */
interface Suspect {
  readonly line: Line
  readonly quietSince: number
  askedAt: number
  /** When the server first answered. A pooler serves in turn, so the line's statement had begun by then. */
  answeredAt?: number
}

/** An app or a pooler may rename a session. Any stranger that was busy at the right time could then be the line's. */
const sessionsOf = ({ line, answeredAt = Infinity }: Suspect, sessions: ReadonlyArray<Session>) => {
  const named = sessions.filter(({ name }) => name === line.name)
  const isStranger = ({ name, changedAt }: Session) =>
    !name.startsWith(namePrefix) && changedAt >= line.sentAt - slackMillis && changedAt <= answeredAt + slackMillis
  return named.some(({ isInTransaction }) => isInTransaction) ? named : [...named, ...sessions.filter(isStranger)]
}

const findDead = (suspects: ReadonlyArray<Suspect>, { sessions, isPooled }: Census): ReadonlyArray<Suspect> => {
  const has = (suspect: Suspect, is: (session: Session) => boolean) => sessionsOf(suspect, sessions).some(is)
  const isDead = (suspect: Suspect) =>
    suspect.line.isWaiting ? !has(suspect, ({ isWorking }) => isWorking) : !isPooled && !has(suspect, () => true)
  // Lines seldom die alone, and each of the others would cost some caller the same wait.
  const isSpare = (suspect: Suspect) => !suspect.line.isWaiting && !has(suspect, (session) => session.isInTransaction)
  const dead = suspects.filter(isDead)
  // The spare ones first, or a caller who hears of a dead one could be handed one of them.
  return dead.length > 0 ? [...new Set([...suspects.filter(isSpare), ...dead])] : []
}

/** Closes connections that have gone silent, so that their statements fail with a `ConnectionError`. */
export const watchForSilence: (
  settings: PgPoolConfig & { readonly url: Redacted.Redacted }
) => Effect.Effect<Watch, never, Scope> = Effect.fnUntraced(function* (settings) {
  const node = namePrefix + crypto.randomUUID()
  const [lines, lost] = [new Set<Line>(), new Set<string>()]
  const spells = new WeakMap<Line, Suspect>()
  let [opened, heardAt] = [0, -Infinity]

  /** Opens a connection's line, and later one for each request to cancel its statement. */
  const opener = (name: string) => {
    let first: Line | undefined
    return () => {
      const line = new Line(Redacted.value(settings.url), name)
      first ??= line
      lines.add(line)
      return line.on("close", () => {
        lines.delete(line)
        heardAt = Math.max(heardAt, line.heardAt)
        if (line === first && line.heardAt > 0 && !line.writableEnded) lost.add(name)
      })
    }
  }

  // The driver reads both for each new connection, in this order. By the part before `#`, a cluster knows a node.
  const config: Watch["config"] = (own) => ({
    ...settings,
    ...own,
    get applicationName() {
      return `${node}#${++opened}`
    },
    get stream() {
      return opener(`${node}#${opened}`)
    }
  })

  const suspectOf = (line: Line): ReadonlyArray<Suspect> => {
    const { quietSince } = line
    if (quietSince === undefined) return []
    if (spells.get(line)?.quietSince !== quietSince) {
      spells.set(line, { line, quietSince, askedAt: quietSince - patienceMillis })
    }
    return [spells.get(line)!]
  }

  const isDue = ({ line, askedAt }: Suspect) =>
    performance.now() - askedAt >= (line.isWaiting ? patienceMillis : restingMillis)

  const isOutOfReach = ({ line }: Suspect) =>
    performance.now() - Math.max(line.sentAt, heardAt, ...Array.from(lines, (other) => other.heardAt)) >=
    unreachableMillis

  const look = Effect.gen(function* () {
    const [suspects, ending] = [[...lines].flatMap(suspectOf), [...lost]]
    if (!suspects.some(isDue) && ending.length === 0) return
    for (const suspect of suspects) suspect.askedAt = performance.now()
    const census = yield* Effect.option(takeCensus(config(), ending))
    if (Option.isSome(census)) {
      for (const name of ending) lost.delete(name)
      for (const suspect of suspects) suspect.answeredAt ??= performance.now()
    }

    // An answer may be on its way.
    yield* Effect.sleep(slackMillis)
    const still = suspects.filter(({ line, quietSince }) => lines.has(line) && line.quietSince === quietSince)
    const dead = Option.isSome(census) ? findDead(still, census.value) : still.filter(isOutOfReach)
    for (const { line } of dead) line.destroy(new Error("The connection to PostgreSQL went silent"))
    if (dead.length > 0) yield* Effect.logWarning(`Connections to PostgreSQL went silent. Closed ${dead.length}.`)
  })

  // Sockets keep real time, whatever the app's clock.
  yield* Effect.forever(Effect.delay(look, "500 millis")).pipe(
    Effect.provideService(Clock.Clock, Clock.Clock.defaultValue()),
    Effect.withTracerEnabled(false),
    Effect.forkScoped
  )

  const hangUp = Effect.sync(() => {
    for (const line of lines) if (line.isWaiting) line.destroy(new Error("The server is stopping"))
  })
  return { node, config, hangUp }
})
