import type { Usage } from "effect-spec-agents/tools"

/** What came of one of `doctor`'s checks. */
export interface Finding {
  /** `database`, `app`, or a model's id. */
  readonly check: string
  readonly status: "ok" | "warning" | "failed"
  readonly message: string
  /** What to do about it, where the message does not say. */
  readonly cure?: string
  /** Of a model: who asks it, why it failed, and what the round used and cost. */
  readonly agents?: ReadonlyArray<string>
  readonly code?: string
  readonly usage?: Usage
  readonly usd?: number | null
}

export const describeFinding = ({ check, status, message, cure, agents = [] }: Finding): string =>
  [`${status.padEnd(8)} ${check}${agents.length > 0 ? ` (${agents.join(", ")})` : ""}`, message, cure]
    .flatMap((text) => text?.split("\n") ?? [])
    .join("\n         ")
