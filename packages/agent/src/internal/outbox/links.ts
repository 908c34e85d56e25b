import type { Notice } from "../../records/Notice.ts"

const pathOf = ({ type, data }: Notice): ReadonlyArray<string> => {
  switch (type) {
    case "approval.requested":
    case "approval.decided":
    case "approval.withdrawn":
    case "approval.expired":
      return ["approvals"]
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

/** These screens show a person their own. Told whose it is, the console takes anyone else to the overseer's screen. */
const personal = new Set(["runs", "chat", "routines"])

/** The page of the console at `address` that shows what a notice tells of. */
export const consoleLink =
  (address: string) =>
  (notice: Notice): string => {
    const path = pathOf(notice)
    const owner = personal.has(path[0]!) ? `?${new URLSearchParams({ owner: notice.data.ownerId })}` : ""
    return [address.replace(/\/$/, ""), ...path.map(encodeURIComponent)].join("/") + owner
  }
