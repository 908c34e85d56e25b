import type { McpClientError } from "effect/ai/McpClientError"
import * as Predicate from "effect/Predicate"
import { ToolError } from "effect-spec-agents/tools"

const invalidParams = -32602
/** JSON-RPC's codes for a request that never reached a handler. */
const unhandled = [-32700, -32600, -32601, invalidParams]
const unreached = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]

/** Such as `ENOENT`. The messages beside it are not passed on, since they quote command lines and addresses. */
export const systemCodeOf = (error: unknown): string | undefined =>
  !Predicate.isObject(error) ? undefined : Predicate.isString(error.code) ? error.code : systemCodeOf(error.cause)

/** The server turned the call away unread, as it no longer knows the session. Many say so with 400 instead of 404. */
export const isSessionLost = ({ reason }: McpClientError): boolean =>
  reason._tag === "ClosedError"
    ? reason.sessionExpired === true
    : reason._tag === "HttpError" && reason.status === 400 && /session|not initialized/i.test(reason.message)

/** The server itself answered the call, so the connection is sound. */
export const isAnswer = ({ reason }: McpClientError): boolean =>
  reason._tag === "InputRequiredError" || (reason._tag === "ProtocolError" && reason.code !== undefined)

export const unavailable = (server: string, why = "cannot be reached"): ToolError =>
  new ToolError({ code: "unavailable", message: `The server "${server}" ${why}. Nothing was changed.` })

const outcomeUnknown = (server: string, what: string) =>
  new ToolError({
    code: "outcome_unknown",
    message: `The server "${server}" ${what}. The call may or may not have taken effect. Check before you repeat it.`
  })

/** What the model is told. A write is in doubt unless the failure shows that it never ran. */
export const toToolError = (server: string, readOnly: boolean, error: McpClientError): ToolError => {
  const { reason } = error
  if (reason._tag === "InputRequiredError") {
    return new ToolError({ message: "The tool asks for input from the user, which this agent cannot give it." })
  }
  // Only a JSON-RPC error has a code, and so a description that the server wrote for its caller.
  const { code, description: said } =
    (reason._tag === "ProtocolError" || reason._tag === "HttpError") && reason.code !== undefined ? reason : {}
  if (code !== undefined) {
    const message = said || reason.message
    if (code === invalidParams) return new ToolError({ code: "invalid_arguments", message })
    if (isAnswer(error) && (readOnly || unhandled.includes(code))) return new ToolError({ message })
  }
  const saying = said ? `, saying ${JSON.stringify(said)}` : ""
  if (reason._tag === "HttpError" && reason.status >= 400 && reason.status < 500 && reason.status !== 408) {
    return unavailable(server, `refused the call with HTTP status ${reason.status}${saying}`)
  }
  if (isSessionLost(error) || unreached.includes(systemCodeOf(error) ?? "")) return unavailable(server)
  const what = said ? `failed${saying}` : "gave no result"
  if (!readOnly) return outcomeUnknown(server, what)
  return reason._tag === "LimitError"
    ? new ToolError({ code: "too_large", message: "The result is too large. Ask for less: narrow the arguments." })
    : unavailable(server, what)
}
