import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import { ApprovalRequired } from "effect-spec-agents"
import { type RunServices, type Tool, ToolError } from "effect-spec-agents/tools"
import { errorOf, lostConnection, outcomeUnknown } from "#kernel"
import type { ToolHooks } from "#tools"
import type { Label } from "../../records/Exposure.ts"
import { approvedArguments, type Question } from "../approval/approvals.ts"
import { rehearsedCall } from "../approval/previews.ts"
import type { ToolResult, ToolUse } from "../conversation/transcript.ts"
import type { ParentCall, Session } from "../run/session.ts"
import { clean, isExposed, join, OnGiven, onlyPrivate } from "../trust/labels.ts"
import type { Reason } from "../trust/rule.ts"
import { labelOfResult } from "../trust/sources.ts"
import { type CallState, Gate, type Ledger } from "./gate.ts"
import { resultEntry, success, unpresented } from "./results.ts"
import type { Trail } from "./trail.ts"

/** What the agent's own tools may ask of a call. */
export interface OwnHooks extends ToolHooks {
  /** Stops the call for want of this approval. */
  readonly ask: (question: Question) => Effect.Effect<never, ApprovalRequired>
  readonly probing: boolean
  readonly trail: Trail
  readonly call: ToolUse
}

export const unknown = (why: string): ToolError =>
  new ToolError({ code: "outcome_unknown", message: outcomeUnknown(why).message })

/** How often a write runs again after its connection broke. A database that stays away ends the call as `internal`. */
const mostReruns = 2

const codeOf = (cause: Cause.Cause<unknown>): string => {
  if (Cause.hasInterruptsOnly(cause)) return "interrupted"
  const error = errorOf(cause)
  return error instanceof ToolError ? error.code : error instanceof ApprovalRequired ? "approval_required" : "internal"
}

type Outcome = Effect.Effect<Schema.Json, ToolError | ApprovalRequired, RunServices>

/** A call of a tool in a run, which its wrappers may try several times. With `probing`, its gate stays shut. */
export class Execution {
  /** What became of the last try. */
  state: CallState<Schema.Json>
  /** As the model sent them, or as they were approved. */
  readonly arguments: Schema.Json
  readonly session: Session
  readonly tool: Tool.Tool
  readonly call: ToolUse
  readonly probing: boolean
  readonly trail: Trail
  /** The call, as what runs within it sees it. */
  readonly made: ParentCall
  /** Set where it needs a person because of untrusted text. */
  readonly reason: Reason | undefined
  /** Whether any try has passed the gate. */
  #hasRun = false
  /** The label of what went into its result, beyond what its tool declares. */
  #given: Label = clean
  #untrustedInOutput: Parameters<NonNullable<ToolHooks["onRender"]>>[0] | undefined
  /** What the last try said when it left its outcome open. */
  #doubt: ToolError | undefined

  constructor(made: ParentCall, tool: Tool.Tool, reason: Reason | undefined, probing: boolean, trail: Trail) {
    const { session, call } = made
    this.made = made
    this.reason = reason
    this.state = { _tag: call.started ? "Started" : "Checking" }
    this.arguments = trail.approval ? approvedArguments(trail.approval) : call.params
    this.session = session
    this.tool = tool
    this.call = call
    this.probing = probing
    this.trail = trail
  }

  /** The tool's result, once it has given one or its write is known to stand. */
  get result(): Schema.Json | undefined {
    const { state } = this
    return state._tag === "Done" ? state.result : state._tag === "Written" ? unpresented : undefined
  }

  /** Whether it may have written, so that running it again could write twice. */
  get isInDoubt(): boolean {
    return this.state._tag === "InDoubt" && !this.tool.idempotent
  }

  /** What the model is told of a value. */
  success(value: Schema.Json): ToolResult {
    return this.labelled(success(this.session, this.tool, value))
  }

  labelled(result: ToolResult): ToolResult {
    const [{ session, tool }, inOutput] = [this, result.isFailure ? undefined : this.#untrustedInOutput]
    // The output's fields are no longer where they were in what the app has made of it.
    const giver = inOutput
      ? { ...tool, untrustedIn: (_: unknown, isStrict: boolean) => inOutput(isStrict).map(() => "") }
      : tool
    const own = result.label ?? labelOfResult(session.agent, giver, result, this.#hasRun || !result.isFailure)
    const given = session.agent.trusts(tool.name) ? { ...(this.#given.private && onlyPrivate) } : this.#given
    return { ...result, label: isExposed(given) ? join(join(clean, own), given) : { ...own, ...given } }
  }

  /** Runs the tool, unless it has already given a result or may already have written. One at a time. */
  run(): Outcome {
    if (this.result !== undefined) return Effect.succeed(this.result)
    if (this.isInDoubt && !this.tool.callsOutside)
      return Effect.fail(this.#doubt ?? unknown("The call was broken off."))
    return Effect.provideService(this.#try(mostReruns), OnGiven, (label) => {
      this.#given = join(this.#given, label)
    })
  }

  /** The run keeps the call's records. `applyResult` tells the journal that a result has committed with its write. */
  #ledger(): Ledger<Schema.Json> & { readonly applyResult: () => void } {
    const { session, tool, call, trail } = this
    const { journal } = session
    const approval = journal.approvals.findLast(({ callId }) => callId === call.id)
    let apply: (() => void) | undefined
    return {
      connection: journal.connection,
      asksOwner: session.agent.isGated(tool) || this.reason !== undefined,
      approvals: Effect.succeed(approval ? [approval] : []),
      claim: () => Effect.succeed(!this.probing),
      start: journal.start(
        tool.readOnly ? undefined : call.id,
        approval?.status === "approved" ? approval.id : undefined
      ),
      finish: (value) =>
        Effect.map(
          journal.stage(resultEntry(session, call, this.success(value), trail)),
          (staged) => void (apply = staged)
        ),
      isFinished: journal.hasResult(call.id),
      applyResult: () => apply?.()
    }
  }

  #try(reruns: number): Outcome {
    const { session, tool, trail, probing } = this
    const [ledger, timeout] = [this.#ledger(), tool.timeout ?? session.agent.toolTimeout ?? "60 seconds"]
    const gate = new Gate(ledger, trail, {
      readOnly: tool.readOnly,
      // Only a call that someone has seen has anything to be compared with.
      comparesChanges: tool.unseal !== undefined && trail.approval !== undefined,
      isStarted: tool.callsOutside === true && (this.state._tag === "Started" || this.state._tag === "InDoubt")
    })
    const hooks: OwnHooks = {
      ask: (question) => gate.ask(question),
      onRender: (untrustedIn) => void (this.#untrustedInOutput = untrustedIn),
      probing,
      trail,
      call: this.call,
      ...gate.hooks
    }
    trail.begin()

    const called = gate.watch(Effect.suspend(() => tool.call(this.arguments, hooks)))
    return Effect.tapError(called, () => this.#rehearse(gate)).pipe(
      Effect.timeoutOption(timeout),
      Effect.onExit((exit) =>
        Effect.suspend(() => {
          this.state = gate.state
          this.#hasRun ||= !["Checking", "Asking", "Held"].includes(gate.state._tag)
          if (gate.state._tag === "Done" && gate.state.isStored) ledger.applyResult()
          // No handler of errors sees an interruption.
          if (exit._tag === "Failure" && Cause.hasInterrupts(exit.cause)) trail.failed(codeOf(exit.cause))
          // A service that began before its start had committed leaves that to be stored now.
          const mayLackStart = gate.state._tag === "InDoubt" && tool.bare && !tool.callsOutside
          return mayLackStart ? Effect.ignoreCause(session.journal.start(this.call.id, undefined)) : Effect.void
        })
      ),
      Effect.matchCauseEffect({
        onSuccess: (result) => (Option.isSome(result) ? Effect.succeed(result.value) : this.#timedOut(timeout)),
        onFailure: (cause) => this.#failed(cause, reruns)
      })
    )
  }

  #timedOut(timeout: Duration.Input): Outcome {
    const why = `The call was stopped after ${Duration.format(Duration.fromInputUnsafe(timeout))}.`
    const undone = new ToolError({ code: "timeout", message: `${why} Nothing was changed.` })
    return this.result === undefined
      ? this.#failed(Cause.fail(this.state._tag === "InDoubt" ? unknown(why) : undone), 0)
      : Effect.succeed(this.result)
  }

  #failed(cause: Cause.Cause<ToolError | ApprovalRequired>, reruns: number): Outcome {
    const { state, tool } = this
    if (state._tag === "Done") return Effect.succeed(state.result)
    if (state._tag === "Written") {
      const message = `The result of "${tool.name}" could not be presented. Its write stands`
      return Effect.as(Effect.logError(message, cause), unpresented)
    }
    const error = cause.reasons.find(Cause.isFailReason)?.error
    if (error) this.#doubt = error instanceof ToolError && error.code === "outcome_unknown" ? error : undefined
    this.trail.failed(codeOf(cause))
    // A spec does nothing before its gate, and on the store's connection it commits only with its result.
    const isUndone = state._tag === "Checking" ? tool.bare !== undefined : state._tag === "Open" && state.isShared
    if (reruns === 0 || !isUndone || tool.readOnly || tool.callsOutside || !lostConnection(cause))
      return Effect.failCause(cause)
    const warning = Effect.logWarning(`"${tool.name}" lost its connection, and runs again.`)
    return Effect.flatMap(warning, () => this.#try(reruns - 1))
  }

  /** Adds to the question what the call would do. A call that its rehearsal refuses is not asked about. */
  #rehearse(gate: Gate<Schema.Json>): Effect.Effect<void, ToolError | ApprovalRequired, RunServices> {
    const [{ tool }, { state }] = [this, gate]
    if (state._tag !== "Asking" || !tool.unseal || !tool.bare) return Effect.void
    gate.state = { _tag: "Checking" }
    return Effect.flatMap(tool.bare.rehearse(this.arguments), (rehearsal) =>
      Effect.flatMap(rehearsedCall(tool, rehearsal), (call) => gate.ask({ ...state.question, rehearsed: [call] }))
    )
  }
}
