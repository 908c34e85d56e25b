import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { DeclarationError } from "effect-spec-agents"
import { Tool, Toolset } from "effect-spec-agents/tools"
import { blaming } from "./internal/fault.ts"
import { readTime, readZone, shift } from "./internal/time.ts"

export interface TimeToolsOptions {
  /** The zone of a call that names none. Without it, the current time is in UTC and a time must have an offset. */
  readonly zone?: string | undefined
}

const time = Schema.String.annotate({ description: "ISO 8601, such as 2025-03-09T14:30 or 2025-03-09T14:30-05:00." })
const zoneFor = (purpose: string) =>
  Schema.optionalKey(Schema.String.annotate({ description: `${purpose} An IANA name, such as Europe/London.` }))
const amountUpTo = (most: number) =>
  Schema.optionalKey(Schema.Int.check(Schema.isBetween({ minimum: -most, maximum: most })))

const Moment = Schema.Struct({ time: Schema.String, zone: Schema.String, weekday: Schema.String })

const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]

const show = (moment: DateTime.Zoned) => ({
  time: DateTime.formatIsoOffset(moment).replace(".000", ""),
  zone: DateTime.zoneToString(moment.zone),
  weekday: weekdays[DateTime.getPart(moment, "weekDay")]!
})

const dayOf = (moment: DateTime.Zoned) => Math.floor(DateTime.toDate(moment).getTime() / 86_400_000)

/**
 * The tools `current_time`, `convert_time` and `time_between`. They read Effect's `Clock`, and never the machine's
 * zone.
 *
 * ```ts
 * Agent.make("planner", { toolsets: [TimeTools.make({ zone: "Europe/London" })] })
 * ```
 */
export const make = (options: TimeToolsOptions = {}): Toolset.Toolset => {
  const home = Result.getOrThrowWith(
    Result.try(() => (options.zone === undefined ? undefined : readZone(options.zone))),
    () => new DeclarationError("time-tools", `"${options.zone}" is no zone; use an IANA name, such as "Europe/London".`)
  )
  const zoneOf = (argument: string, given: string | undefined, otherwise: DateTime.TimeZone | undefined) =>
    blaming(argument, () => (given ? readZone(given) : otherwise))
  const zone = zoneFor("The zone of a time without an offset, and whose calendar counts.")

  const current = Tool.make("current_time", {
    description: "Get the current date, time and weekday.",
    parameters: { zone: zoneFor("Where.") },
    success: Moment,
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: Effect.fnUntraced(function* (args) {
      const where = (yield* zoneOf("zone", args.zone, home)) ?? readZone("UTC")
      return show(DateTime.setZone(yield* DateTime.now, where))
    })
  })

  const convert = Tool.make("convert_time", {
    description: "Show a time in another zone, add to it or take from it, or find its weekday.",
    parameters: {
      time,
      zone,
      add: Schema.optionalKey(
        Schema.Struct({
          years: amountUpTo(1e4),
          months: amountUpTo(1e5),
          days: amountUpTo(1e6),
          hours: amountUpTo(1e7),
          minutes: amountUpTo(1e9),
          seconds: amountUpTo(1e11)
        }).annotate({ description: "Negative amounts go back." })
      ),
      toZone: zoneFor("The zone of the result.")
    },
    success: Moment,
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: Effect.fnUntraced(function* (args) {
      const [from, to] = [yield* zoneOf("zone", args.zone, home), yield* zoneOf("toZone", args.toZone, undefined)]
      const start = yield* blaming("time", () => readTime(args.time, from))
      const end = yield* blaming("add", () => shift(start, args.add ?? {}))
      return show(to ? DateTime.setZone(end, to) : end)
    })
  })

  const between = Tool.make("time_between", {
    description: "Measure the time from one moment to another. Each field is the whole span, negative if it goes back.",
    parameters: { from: time, to: time, zone },
    success: Schema.Struct({ seconds: Schema.Finite, hours: Schema.Finite, calendarDays: Schema.Int }),
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: Effect.fnUntraced(function* (args) {
      const where = yield* zoneOf("zone", args.zone, home)
      const from = yield* blaming("from", () => readTime(args.from, where))
      const to = yield* blaming("to", () => readTime(args.to, where))
      const seconds = (to.epochMilliseconds - from.epochMilliseconds) / 1000
      return { seconds, hours: seconds / 3600, calendarDays: dayOf(DateTime.setZone(to, from.zone)) - dayOf(from) }
    })
  })

  return Toolset.make("time-tools", [current, convert, between])
}
