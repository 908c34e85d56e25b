import type { RunEvent } from "effect-spec-agents/agent"
import type { Failure } from "../parts/failures.ts"
import { Problem } from "../parts/states.tsx"
import { causeOf } from "./spans.ts"

interface Props {
  readonly error: (Failure & { readonly cause?: string | undefined }) | undefined
  readonly events?: ReadonlyArray<RunEvent>
}

/** What kind of fault ended a run or a workflow. Only an overseer gets a `cause`, and only where the app allows. */
export const WhyFailed = ({ error, events = [] }: Props) => {
  const attempt = error?.code === "model_error" ? events.findLast((event) => event.type === "model_span") : undefined
  return <Problem error={attempt?.error ? { message: causeOf(attempt) } : error} cause={error?.cause} />
}
