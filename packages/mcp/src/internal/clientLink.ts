import type { McpClient } from "effect/ai/McpClient"
import type { McpClientError } from "effect/ai/McpClientError"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import type { Watcher } from "./clientConnection.ts"
import { systemCodeOf } from "./clientFailures.ts"

/** A working connection, and what its server last listed. */
export interface Connected<Tools> {
  readonly tools: Tools
  /** The connection is not closed under this work, unless the link is. */
  readonly use: <A, E>(work: (client: McpClient) => Effect.Effect<A, E>) => Effect.Effect<A, E>
}

/** One connection to a server, made again whenever it is lost. */
export interface Link<Tools> {
  /** Nothing while the server is down. It waits for an attempt only if the one before did not fail. */
  readonly current: Effect.Effect<Connected<Tools> | undefined>
  /** Has the connection checked before it is next used. */
  readonly doubt: () => void
  /** Has it checked now, with nobody waiting. */
  readonly probe: () => void
}

/** What the links to one server know together. */
export interface Health {
  connected: number
  /** The latest attempt ran out of time. */
  isStalling: boolean
}

export interface LinkOptions<Tools> {
  readonly name: string
  readonly timeout: Duration.Duration
  readonly health: Health
  readonly connect: (watcher: Watcher) => Effect.Effect<McpClient, McpClientError, Scope.Scope>
  readonly list: (client: McpClient) => Effect.Effect<Tools, McpClientError>
}

const listLifetime = Duration.toMillis("30 seconds")
const pauses = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced("30 seconds")])
const allCalls = Number.MAX_SAFE_INTEGER

export const makeLink: <Tools>(options: LinkOptions<Tools>) => Effect.Effect<Link<Tools>, never, Scope.Scope> =
  Effect.fnUntraced(function* <Tools>({ name, timeout, health, connect, list }: LinkOptions<Tools>) {
    const lifetime = yield* Effect.scope
    const wanted = Latch.makeUnsafe()
    let answer = Deferred.makeUnsafe<Connected<Tools> | undefined>()
    /** When the tools were listed, if the link is up. */
    let listedAt: number | undefined
    let [isDoubted, output] = [false, ""]
    /** Waits longer each time, while the server is down. */
    let pause: Effect.Effect<void> | undefined

    const doubt = () => void (isDoubted = true)
    const watcher: Watcher = { changed: doubt, output: (text) => void (output = (output + text).slice(-1000)) }

    const publish = (connected: Connected<Tools> | undefined, at?: number) => {
      health.connected += Number(at !== undefined) - Number(listedAt !== undefined)
      listedAt = at
      if (Deferred.isDoneUnsafe(answer)) answer = Deferred.makeUnsafe()
      Deferred.doneUnsafe(answer, Effect.succeed(connected))
    }

    const warn = (error: unknown) => {
      const code = systemCodeOf(error)
      const cause = Cause.isTimeoutError(error)
        ? `it did not answer within its connectTimeout of ${Duration.format(timeout)}`
        : `${error instanceof Error ? error.message : String(error)}${code ? ` (${code})` : ""}`
      const said = output.trim() && ` It wrote: ${output.trim()}`
      return Effect.logWarning(`MCP server "${name}": ${cause}. Runs go without its tools until it is back.${said}`)
    }

    /** Connects, and lists the tools each time that they are wanted anew. It ends when the connection fails. */
    const serve = Effect.fnUntraced(function* (scope: Scope.Scope, calls: Semaphore.Semaphore, served: () => void) {
      const listed = (client: McpClient) => Effect.map(list(client), (tools) => ({ client, tools }))
      let listing = Effect.flatMap(Scope.provide(connect(watcher), scope), listed)
      while (true) {
        wanted.closeUnsafe()
        const { client, tools } = yield* Effect.timeout(listing, timeout)
        served()
        publish({ tools, use: (work) => calls.withPermit(work(client)) }, yield* Clock.currentTimeMillis)
        listing = listed(client)
        yield* wanted.await
      }
    })

    const round = Effect.gen(function* () {
      const [scope, calls] = [yield* Scope.fork(lifetime), Semaphore.makeUnsafe(allCalls)]
      let hasServed = false
      const served = () => {
        hasServed = true
        pause = undefined
        health.isStalling = false
      }
      output = ""
      isDoubted = false
      const error = yield* serve(scope, calls, served).pipe(Effect.catchDefect(Effect.fail), Effect.flip)
      yield* Effect.forkIn(calls.withPermits(allCalls)(Scope.close(scope, Exit.void)), lifetime)
      health.isStalling = Cause.isTimeoutError(error)
      if (hasServed && !health.isStalling) {
        // A restarted server or an expired session is worth waiting for, once.
        if (Deferred.isDoneUnsafe(answer)) answer = Deferred.makeUnsafe()
        return
      }
      if (!pause) {
        yield* warn(error)
        pause = Effect.ignore((yield* Schedule.toStepWithSleep(pauses))(undefined))
      }
      publish(undefined)
      wanted.closeUnsafe()
      yield* Effect.raceFirst(pause, Effect.delay(wanted.await, "1 second"))
    })

    // One user has already waited in vain for this server, so the next need not.
    if (health.isStalling && health.connected === 0) publish(undefined)
    yield* Effect.addFinalizer(() => Effect.sync(() => publish(undefined)))
    yield* Effect.forkScoped(Effect.forever(round))

    const current = Effect.flatMap(Clock.currentTimeMillis, (now) => {
      if (!Deferred.isDoneUnsafe(answer)) return Deferred.await(answer)
      const mustCheck = isDoubted && listedAt !== undefined
      if (mustCheck) [isDoubted, answer] = [false, Deferred.makeUnsafe()]
      if (mustCheck || listedAt === undefined || now - listedAt > listLifetime) wanted.openUnsafe()
      return Deferred.await(answer)
    })
    return { current, doubt, probe: () => void wanted.openUnsafe() }
  })
