import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { questionOf } from "../thread/approvals.ts"
import { noResult } from "../thread/runs.ts"
import type { Asked, Result } from "./asked.ts"
import type { CallChunk } from "./protocol.ts"

interface OpenCall {
  approvalId?: string
  approved?: boolean | undefined
}

const readFailure = Schema.decodeUnknownOption(Schema.Struct({ error: Schema.Struct({ message: Schema.String }) }))

/** The tool parts of a reply that have no outcome yet, and the chunks that take each to its next state. */
export class Calls {
  readonly #open = new Map<string, OpenCall>()
  readonly #requested = new Set<string>()
  #asked: ReadonlyMap<string, Asked> = new Map()

  /** Whether any of them has been asked about. */
  get areAsking(): boolean {
    return [...this.#open.values()].some(({ approvalId }) => approvalId !== undefined)
  }

  begin(toolCallId: string, toolName: string, input: Schema.Json): ReadonlyArray<CallChunk> {
    this.#open.set(toolCallId, {})
    // The flag keeps a client's `onToolCall` from taking the call for its own to run.
    return [{ type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true }]
  }

  /** Tells of what has become of the approvals. */
  update(asked: ReadonlyMap<string, Asked>): ReadonlyArray<CallChunk> {
    this.#asked = asked
    return [...this.#open].flatMap(([toolCallId, call]) => this.#advance(toolCallId, call))
  }

  /** A part holds one approval, and a sub-agent may ask for several at once. So each of its calls is a part. */
  ask(callId: string, approvalId: string): ReadonlyArray<CallChunk> {
    const asked = this.#asked.get(approvalId)
    if (!asked || this.#requested.has(approvalId)) return []
    this.#requested.add(approvalId)
    const { descriptor, subCall } = asked
    const toolCallId = subCall?.id ?? callId
    const begun = this.#open.has(toolCallId) ? [] : this.begin(toolCallId, descriptor.tool, descriptor.arguments)
    const call = { approvalId }
    this.#open.set(toolCallId, call)
    const reason = questionOf(descriptor)
    return [
      ...begun,
      { type: "tool-approval-request", toolCallId, approvalId, approvalDescriptor: descriptor, reason },
      ...this.#advance(toolCallId, call)
    ]
  }

  end(toolCallId: string, { result, isFailure }: Result): ReadonlyArray<CallChunk> {
    const call = this.#open.get(toolCallId)
    if (!call) return []
    this.#open.delete(toolCallId)
    if (!isFailure) return [{ type: "tool-output-available", toolCallId, output: result }]
    if (call.approved === false) return [{ type: "tool-output-denied", toolCallId }]
    const errorText = Option.getOrUndefined(readFailure(result))?.error.message ?? "The call failed."
    return [
      {
        type: "tool-output-error",
        toolCallId,
        errorText,
        ...(Schema.is(Schema.JsonObject)(result) && { toolMetadata: result })
      }
    ]
  }

  /**
   * The SDK sends its user's answers only once no call of the step is open. So those that wait for their turn or for a
   * sub-agent are marked as needing no answer, and so are those that wait for staff, until the user has answered.
   */
  pause(): ReadonlyArray<CallChunk> {
    const waitsFor = ({ approvalId = "", approved }: OpenCall) =>
      approved === undefined ? this.#asked.get(approvalId)?.descriptor.decider : undefined
    const asksUser = [...this.#open.values()].some((call) => waitsFor(call) === "owner")
    const isInTheWay = (call: OpenCall) =>
      call.approvalId === undefined || (asksUser && (waitsFor(call) ?? "owner") !== "owner")
    return [...this.#open].flatMap(([toolCallId, call]): ReadonlyArray<CallChunk> => {
      if (!isInTheWay(call)) return []
      const approvalId = `automatic:${toolCallId}`
      return [
        { type: "tool-approval-request", toolCallId, approvalId, isAutomatic: true },
        { type: "tool-approval-response", toolCallId, approvalId, approved: true }
      ]
    })
  }

  /** Ends the calls that will get no result. */
  abandon(): ReadonlyArray<CallChunk> {
    return [...this.#open.keys()].flatMap((id) => this.end(id, { result: noResult, isFailure: true }))
  }

  #advance(toolCallId: string, call: OpenCall): ReadonlyArray<CallChunk> {
    const { approvalId = "", approved } = call
    const { answer, subCall } = this.#asked.get(approvalId) ?? {}
    if (!answer) return []
    call.approved = answer.approved
    return [
      ...(approved === answer.approved
        ? []
        : [{ type: "tool-approval-response", toolCallId, approvalId, ...answer } as const]),
      ...(subCall?.result ? this.end(toolCallId, subCall.result) : [])
    ]
  }
}
