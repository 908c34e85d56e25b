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
      return ["runs"]
  }
}

/** The page of the console at `address` that shows what a notice tells of. */
export const consoleLink =
  (address: string) =>
  (notice: Notice): string =>
    [address.replace(/\/$/, ""), ...pathOf(notice).map(encodeURIComponent)].join("/")
