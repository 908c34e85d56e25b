import type { RunEvent } from "../../RunEvent.ts"
import { asStored } from "./jsonCopy.ts"

/** Deltas of one kind and step, with ids that follow one another from `id`. */
interface Deltas {
  readonly id: number
  readonly type: "text_delta" | "reasoning_delta"
  readonly step: number
  readonly deltas: Array<string>
}

/** A run's events in memory. A long reply is kept as its pieces of text, and not as an object for each. */
export class MemoryEvents {
  readonly #kept: Array<RunEvent | Deltas> = []
  #open: Deltas | undefined

  add(event: RunEvent): void {
    if (event.type !== "text_delta" && event.type !== "reasoning_delta") {
      this.#open = undefined
      return void this.#kept.push(asStored(event))
    }
    const { id, type, step, delta } = event
    const open = this.#open
    if (open?.type === type && open.step === step && open.id + open.deltas.length === id) open.deltas.push(delta)
    else this.#kept.push((this.#open = { id, type, step, deltas: [delta] }))
  }

  after(lastId: number): Array<RunEvent> {
    return this.#kept.flatMap((kept): ReadonlyArray<RunEvent> => {
      if (!("deltas" in kept)) return kept.id > lastId ? [kept] : []
      const { id, type, step, deltas } = kept
      const seen = Math.max(0, Math.floor(lastId) + 1 - id)
      return deltas.slice(seen).map((delta, at) => ({ id: id + seen + at, type, step, delta }))
    })
  }
}
