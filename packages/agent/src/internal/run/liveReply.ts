import type { Label } from "../../records/Exposure.ts"
import { clean } from "../trust/labels.ts"
import type { Journal } from "./journal.ts"

/** The reply that clients are being streamed, until its step is stored. Output guards have passed all of it. */
export class LiveReply {
  /** Of all that its model was sent. */
  label: Label = clean
  readonly #journal: Journal
  #step: number | undefined
  #text = ""

  constructor(journal: Journal) {
    this.#journal = journal
  }

  get #isUnstored(): boolean {
    return this.#step === this.#journal.nextStep
  }

  /** The words so far. */
  get text(): string {
    return this.#isUnstored ? this.#text : ""
  }

  get hasWords(): boolean {
    return this.text.trim() !== ""
  }

  stream(type: "text_delta" | "reasoning_delta", delta: string): void {
    this.#text = type === "text_delta" ? this.text + delta : this.text
    this.#step = this.#journal.nextStep
    this.#journal.emit({ type, step: this.#step, delta })
  }

  /** Tells clients to drop what they have of it, if they have any. */
  discard(): void {
    if (this.#isUnstored) this.#journal.emit({ type: "step_discarded", step: this.#journal.nextStep })
    this.#step = undefined
  }
}
