import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { Stdio } from "effect/Stdio"
import { writeRaw } from "./output.ts"

/** How far some work has come. The `note` is our own text, on one line. */
export interface Progress {
  readonly done: number
  readonly total: number
  readonly note: string
}

const width = 20
const clearLine = "\r\x1b[2K"

// Wrapping is off while it is drawn, since only the last row of a wrapped line could be drawn over.
const bar = ({ done, total, note }: Progress, seconds: number) => {
  const filled = "█".repeat(Math.floor((width * done) / total)).padEnd(width, "░")
  const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`
  return `${clearLine}\x1b[?7l${filled} ${done}/${total}  ${time}  ${note}  \x1b[?7h`
}

type Work<A, E, R> = (advanced: Effect.Effect<void, never, Stdio>) => Effect.Effect<A, E, R>

const withBar = Effect.fnUntraced(function* <A, E, R>(current: () => Progress, work: Work<A, E, R>) {
  const [began, ambient] = [yield* Clock.currentTimeMillis, yield* Console.Console]
  const draw = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    writeRaw(bar(current(), Math.floor((now - began) / 1000)), "stderr")
  )
  yield* Effect.addFinalizer(() => writeRaw(clearLine, "stderr"))
  yield* draw
  yield* Effect.forkScoped(Effect.forever(Effect.delay(draw, "1 second")))
  // A log line takes the bar's place, and the bar is drawn again below it.
  const error = (line: unknown, ...rest: ReadonlyArray<unknown>) => ambient.error(`${clearLine}${line}`, ...rest)
  return yield* Effect.provideService(work(draw), Console.Console, { ...ambient, error })
}, Effect.scoped)

const withLines = <A, E, R>(current: () => Progress, work: Work<A, E, R>) => {
  const tenths = ({ done, total }: Progress) => Math.floor((10 * done) / total)
  let said = tenths(current())
  return work(
    Effect.suspend(() => {
      const now = current()
      if (tenths(now) === said) return Effect.void
      said = tenths(now)
      return writeRaw(`${now.done}/${now.total}  ${now.note}\n`, "stderr")
    })
  )
}

/** Shows on standard error how far `work` has come: as a bar in a terminal, and elsewhere as at most ten lines. */
export const withProgress: <A, E, R>(current: () => Progress, work: Work<A, E, R>) => Effect.Effect<A, E, R | Stdio> =
  Effect.fnUntraced(function* (current, work) {
    const term = yield* Effect.orDie(Config.withDefault(Config.String("TERM"), ""))
    const canDraw = (yield* (yield* Stdio).stderrIsTerminal) && term !== "dumb"
    return yield* canDraw ? withBar(current, work) : withLines(current, work)
  })
