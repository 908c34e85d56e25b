import * as Cron from "effect/Cron"
import * as DateTime from "effect/DateTime"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { ServiceValidationError } from "effect-spec-agents"
import type { Routine } from "../../records/RoutineRepository.ts"

type Times = Pick<Routine, "cron" | "timeZone">

/** The first of a routine's times after `now`. An hour that the clocks repeat counts twice only if every hour counts. */
export const nextTime = ({ cron, timeZone }: Times, now: number): number => {
  const isHourly = Cron.parseUnsafe(cron).hours.size % 24 === 0
  return Cron.next(Cron.parseUnsafe(cron, timeZone, { onDstOverlap: isHourly ? "both" : "earlier" }), now).getTime()
}

const [samples, horizonMillis] = [200, Duration.toMillis("3000 days")]

/** The shortest time between two of the next firings, clock changes aside. It throws if there is never one. */
const shortestGap = (cron: Cron.Cron, now: number): number => {
  let [gap, last] = [Infinity, Cron.next(cron, now).getTime()]
  for (let sample = 0; sample < samples && last < now + horizonMillis; sample++) {
    const next = Cron.next(cron, last).getTime()
    gap = Math.min(gap, next - last)
    last = next
  }
  return gap
}

/** Refuses times that cannot be read, never come, or come too close together. */
export const checkTimes: (
  times: Times,
  minInterval: Duration.Duration,
  now: number
) => Effect.Effect<void, ServiceValidationError> = Effect.fnUntraced(function* ({ cron, timeZone }, minInterval, now) {
  if (Option.isNone(DateTime.zoneFromString(timeZone)))
    return yield* ServiceValidationError.at(["timeZone"], 'Expected a time zone, such as "Europe/Berlin" or "UTC".')
  const refuse = (message: string) => ServiceValidationError.at(["cron"], message)
  const parsed = Cron.parse(cron, "UTC")
  if (Result.isFailure(parsed))
    return yield* refuse(`Expected a cron expression, such as "0 9 * * 1-5". ${parsed.failure.message}.`)
  const gap = yield* Effect.try({
    try: () => shortestGap(parsed.success, now),
    catch: () => refuse("That time never comes.")
  })
  if (gap < Duration.toMillis(minInterval)) {
    const [least, found] = [Duration.format(minInterval), Duration.format(Duration.millis(gap))]
    return yield* refuse(`A routine's times must be at least ${least} apart, and two of these are ${found} apart.`)
  }
})
