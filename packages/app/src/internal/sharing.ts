import type { Running } from "./running.ts"

/** Holds whichever copy of an app is at work. */
export interface Slot {
  running: Running
  readonly release: () => void
}

// On the global object, since this module is loaded afresh along with the app's.
const key = Symbol.for("effect-spec-agents/App/slots")
const slots = (): Map<string, Slot> => ((globalThis as { [key]?: Map<string, Slot> })[key] ??= new Map())

/**
 * One slot for each name in a process. A second copy in production is the same code from another bundle, so the first
 * stays. In development it may be newer code, so it takes over once the first has stopped.
 */
export const slotFor = (name: string | undefined, make: (after?: Promise<void>) => Running): Slot => {
  if (name === undefined) return { running: make(), release: () => {} }
  const taken = slots().get(name)
  if (taken) {
    if (process.env.NODE_ENV !== "production") taken.running = make(taken.running.dispose())
    return taken
  }
  const slot: Slot = { running: make(), release: () => slots().get(name) === slot && slots().delete(name) }
  slots().set(name, slot)
  return slot
}
