import type { Refusal } from "effect-spec-agents"

/** The `error` of a refused call's `tool-error` part. Its message is `{ error }` as JSON, and safe to show the caller. */
export class SpecRefusal extends Error implements Refusal.Refusal {
  override readonly name = "SpecRefusal"
  readonly status: number
  readonly error: Refusal.Refusal["error"]

  constructor({ status, error }: Refusal.Refusal) {
    super(JSON.stringify({ error }))
    this.status = status
    this.error = error
  }

  /** The AI SDK gives this to the model. */
  override toString(): string {
    return this.message
  }
}
