import { setTimeout as sleep } from "node:timers/promises"

/** Waits until the condition holds, and throws if it has not after three minutes. */
export const until = async (what: string, holds: () => unknown): Promise<void> => {
  const deadline = performance.now() + 180_000
  while (!holds()) {
    if (performance.now() > deadline) throw new Error(`Waited three minutes for ${what}.`)
    await sleep(5)
  }
}

/** Waits for a Promise, as long as `until` does. */
export const within = (what: string, work: Promise<unknown>): Promise<void> => {
  let isDone = false
  void work.then(() => (isDone = true))
  return until(what, () => isDone)
}

export const quantile = (values: ReadonlyArray<number>, share: number): number =>
  values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(values.length * share) - 1)] ?? Number.NaN

/** Sums up times that are in milliseconds. */
export const spread = (times: ReadonlyArray<number>, unit: "s" | "ms"): string => {
  const at = (share: number) => `${(quantile(times, share) / (unit === "s" ? 1000 : 1)).toFixed(1)} ${unit}`
  return `median ${at(0.5)}, 95% ${at(0.95)}, longest ${at(1)} (of ${times.length})`
}
