import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { TestClock } from "effect/testing"
import { TimeTools } from "effect-spec-agents/builtins"
import { answer, ask, refusal } from "./calling.ts"

const tools = TimeTools.make()
const zone = "America/New_York"

it.effect("the current time is the Clock's, in the zone asked for, else the toolset's, else UTC", () =>
  Effect.gen(function* () {
    yield* TestClock.setTime(Date.parse("2025-01-05T20:00:00Z"))
    const india = TimeTools.make({ zone: "+05:30" })
    expect(yield* ask(tools, "current_time")).toMatchObject({ zone: "UTC", weekday: "Sunday" })
    expect(yield* ask(india, "current_time")).toMatchObject({ time: "2025-01-06T01:30:00+05:30", weekday: "Monday" })
    expect(yield* ask(india, "current_time", { zone: "america/new york" })).toMatchObject({ zone })
  })
)

it.each([
  [{ time: "2025-07-01 09:00", zone, toZone: "Europe/London" }, "2025-07-01T14:00:00+01:00"],
  [{ time: "2025-07-01T09:00:00.123456z", toZone: "UTC-3" }, "2025-07-01T06:00:00.123-03:00"],
  [{ time: "2025-03-08T12:00", zone, add: { days: 1 } }, "2025-03-09T12:00:00-04:00"],
  [{ time: "2025-03-08T12:00", zone, add: { hours: 24 } }, "2025-03-09T13:00:00-04:00"],
  [{ time: "2025-11-02T01:30-05:00", zone, add: { minutes: 1 } }, "2025-11-02T01:31:00-05:00"],
  [{ time: "2024-01-31", zone, add: { months: 1 } }, "2024-02-29T00:00:00-05:00"],
  [{ time: "2024-02-29", zone, add: { years: -1 } }, "2023-02-28T00:00:00-05:00"]
])("days follow the calendar, and hours the time that passes: %j", async (args, time) => {
  expect(await answer(tools, "convert_time", args)).toMatchObject({ time })
})

it.each([
  ["no offset", { time: "2025-07-01T09:00" }],
  ["no such date", { time: "2025-02-30", zone }],
  ["Expected a time", { time: "03/04/2025", zone }],
  ["IANA", { time: "2025-07-01", zone: "BST" }],
  ["clocks change", { time: "2025-03-09T02:30", zone }],
  ["01:30:00.000-04:00 or 2025-11-02T01:30:00.000-05:00", { time: "2025-11-02T01:30", zone }],
  ["years 1 to 9999", { time: "2025-07-01", zone, add: { years: 9000 } }]
])("a time that could be misread is refused: %s", async (cause, args) => {
  expect(await answer(tools, "convert_time", args)).toEqual(refusal("invalid_arguments", cause))
})

it("a span counts a change of the clocks", async () => {
  const span = await answer(tools, "time_between", { from: "2025-03-09", to: "2025-03-10", zone })
  expect(span).toEqual({ seconds: 23 * 3600, hours: 23, calendarDays: 1 })
})
