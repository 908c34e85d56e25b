import { Link } from "wouter"
import { path } from "../api/http.ts"
import type { Approval } from "../api/wire.ts"
import { plainlyOfCall } from "../parts/failures.ts"
import { Notice, type Tone } from "../parts/states.tsx"

/** Whether there is more to learn: its decision, or what became of its call. */
export const mayChange = ({ status, outcome }: Approval): boolean =>
  status === "pending" || ((status === "approved" || status === "used") && !outcome)

/** Why a call that was approved is asked about again. */
export const whyAgain: Readonly<Record<string, string>> = {
  stale: "the data changed before it could run",
  arguments_changed: "its details changed before it could run",
  further_approval: "it needs a second approval"
}

const refusalOf = ({ code = "internal", message }: NonNullable<Approval["outcome"]>) =>
  // The app's own check of the arguments says what was wrong, and there is no field to say it at.
  code === "invalid_arguments" && message ? message : plainlyOfCall({ code, message })

/** What follows "Approved". It is green only once the call has been made. */
const aftermathOf = ({ status, outcome, runId, ownerId }: Approval): readonly [Tone, string] => {
  switch (outcome?.type) {
    case "applied":
      return ["good", ", and done."]
    case "refused":
      return ["bad", `, but it did not go through. ${refusalOf(outcome)}`]
    case "unknown":
      return ["warn", ", but it is not known whether it took effect. Check before it is asked for again."]
    case "asked_again":
      return ["warn", `, but nothing was done, because ${whyAgain[outcome.code!]}.`]
    case undefined:
      if (status === "withdrawn") return ["neutral", ", but it was withdrawn before it ran."]
      if (status === "expired") return ["warn", ", but it expired before it ran."]
      if (status === "used") return ["neutral", ". Its result is not in yet."]
      return ["neutral", runId ? ". It has not run yet." : `. It runs when ${ownerId} sends it again.`]
  }
}

/** How an approval ended. `isTooLate` is for a decider whose decision it was not. */
export const Verdict = ({ approval, isTooLate }: { approval: Approval; isTooLate: boolean }) => {
  const { status, decision, outcome } = approval
  if (!decision) {
    const why = status === "expired" ? "Nobody decided in time" : "This request was withdrawn"
    return <Notice tone="neutral">{why}, so nothing was done.</Notice>
  }
  const what = `${decision.approve ? "Approved" : "Denied"}${decision.askedArguments ? " with changes" : ""}`
  const [tone, rest] = decision.approve
    ? aftermathOf(approval)
    : (["neutral", decision.reason ? `: ${decision.reason}` : "."] as const)
  const next = outcome?.approvalId && (
    <Link className="button" href={path`/approvals/${outcome.approvalId}`}>
      Check again
    </Link>
  )
  return (
    <Notice tone={tone} action={next}>
      {isTooLate ? (
        <>
          <strong>Already decided.</strong> {what} by {decision.by}
        </>
      ) : (
        what
      )}
      {rest}
    </Notice>
  )
}
