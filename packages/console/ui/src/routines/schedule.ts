/** The days that a form offers, as the last three fields of a cron expression. */
export const days: Readonly<Record<string, string>> = {
  "* * *": "Every day",
  "* * 1-5": "Every weekday",
  ...Object.fromEntries(
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"].map((day, at) => [
      `* * ${(at + 1) % 7}`,
      `Every ${day}`
    ])
  ),
  "1 * *": "The first of each month"
}

/** One time of day, as `09:30`, on some of `days`. */
export interface Schedule {
  readonly on: string
  readonly time: string
}

export const toCron = ({ on, time }: Schedule): string => `${time.split(":").map(Number).reverse().join(" ")} ${on}`

/** Nothing for an expression that the form cannot say. */
export const fromCron = (cron: string): Schedule | undefined => {
  const [, minute = "", hour = "", on = ""] = /^(\d\d?) (\d\d?) (.+)$/.exec(cron) ?? []
  return Object.hasOwn(days, on) ? { on, time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` } : undefined
}

export const cronInWords = (cron: string): string => {
  const schedule = fromCron(cron)
  return schedule ? `${days[schedule.on]} at ${schedule.time}` : `At the cron times ${cron}`
}
