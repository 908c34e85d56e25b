import type { Notice } from "../../records/Notice.ts"

const pathOf = ({ type, data }: Notice): ReadonlyArray<string> => {
  switch (type) {
    case "approval.requested":
    case "approval.decided":
    case "approval.withdrawn":
    case "approval.expired":
      return ["approvals", data.approvalId]
    case "run.ended":
      return ["runs", data.runId]
    case "conversation.handed_over":
    case "conversation.handed_back":
      return ["chat", data.conversationId]
    case "workflow.question":
      return ["runs", "workflows", data.executionId]
    case "budget.reached":
      return ["spend"]
    case "routine.stopped":
      return ["routines"]
  }
}

/** Where a screen opens only for the notice's owner, the query lets the console take staff to the overseer's. */
const queryOf = ({ type, data }: Notice): Record<string, string> => {
  if (type === "budget.reached") return {}
  if (!("decider" in data)) return { owner: data.ownerId }
  return data.decider === "owner" && data.runId ? { owner: data.ownerId, run: data.runId } : {}
}

/** The page of the console at `address` that shows what a notice tells of. */
export const consoleLink =
  (address: string) =>
  (notice: Notice): string => {
    const query = String(new URLSearchParams(queryOf(notice)))
    return [address.replace(/\/$/, ""), ...pathOf(notice).map(encodeURIComponent)].join("/") + (query && `?${query}`)
  }
