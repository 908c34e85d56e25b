import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import { ApprovalRequired, type GateRequest } from "effect-spec-agents"
import { type Tool, ToolError, type ToolHost } from "effect-spec-agents/tools"
import type { Approval } from "../Records.ts"
import { answers, type Question } from "./approvals.ts"
import type { Trail } from "./callTrail.ts"
import { lostConnection } from "./lostConnection.ts"
import { observe, shownOf } from "./previews.ts"
import { success, unpresented } from "./results.ts"
import type { Session } from "./session.ts"
import type { Call } from "./transcript.ts"

/** One call of a tool, joined to the run's store. */
export interface Execution {
  /** Runs the tool, unless it has already given a result or may already have written. */
  readonly run: Effect.Effect<Schema.Json, ToolError | ApprovalRequired>
  /** Set once the gate has stopped the call for want of an approval. */
  question?: Question
  /** Set once the tool has given its result. */
  output?: { readonly value: Schema.Json }
  /** Set once a try was broken off where it may have written. */
  isInDoubt: boolean
}

/** What the agent's own tools may ask of a call. */
export interface OwnHost extends ToolHost {
  /** Stops the call for want of this approval. */
  readonly ask: (question: Question) => Effect.Effect<never, ApprovalRequired>
  readonly probing: boolean
  readonly trail: Trail
}

export const unknown = (why: string): ToolError =>
  new ToolError({
    code: "outcome_unknown",
    message: `${why} It may or may not have taken effect. Check before you repeat it.`
  })

/** How often a write runs again after its connection broke. A database that stays away ends the call as `internal`. */
const mostReruns = 2

const isUnknown = (error: unknown): error is ToolError => error instanceof ToolError && error.code === "outcome_unknown"

const codeOf = (cause: Cause.Cause<unknown>): string => {
  if (Cause.hasInterruptsOnly(cause)) return "interrupted"
  const error = Cause.hasDies(cause) ? undefined : Cause.squash(cause)
  return error instanceof ToolError ? error.code : error instanceof ApprovalRequired ? "approval_required" : "internal"
}

/**
 * Where the tool's transaction is on the store's connection, the result and the use of the approval commit with the
 * write. Any other write is recorded as started first. With `probing`, the gate stays shut either way.
 */
export const makeExecution = (
  session: Session,
  tool: Tool.Tool,
  call: Call,
  raw: Schema.Json,
  approval: Approval | undefined,
  probing: boolean,
  trail: Trail
): Execution => {
  const { agent, journal } = session
  const timeout = tool.timeout ?? agent.toolTimeout ?? "60 seconds"
  const previewed = tool.unseal && tool.bare
  let useApproval = approval?.status === "approved" ? approval.id : undefined
  let hasIntent = tool.callsOutside === true && call.started
  /** What the last try said when it left its outcome open. */
  let doubt: ToolError | undefined
  /** Whether the last try is known to have left nothing behind, if it failed. */
  let isUndone = false

  /** Adds to the question what the call would do. A call that its rehearsal refuses is not asked about. */
  const rehearse = Effect.gen(function* () {
    const { question } = execution
    if (!question || !previewed) return
    delete execution.question
    const { call } = yield* observe(tool, (host) => previewed.dispatch(raw, { ...host, isRehearsed: true }))
    execution.question = { ...question, rehearsed: [call] }
  })

  const once = Effect.suspend(() => {
    let shared = false
    // A spec does nothing before its gate.
    isUndone = tool.bare !== undefined
    /** From here on, a failure may leave the write in place. */
    let exposed = hasIntent
    /** Whether a write that nothing rolls back has finished. */
    let hasWritten: (() => boolean) | undefined
    let staged: { readonly value: Schema.Json; readonly apply: () => void } | undefined
    let applyIntent: (() => void) | undefined

    /** Set where the approval holds only if the write does what it showed. */
    let onTrial: { readonly question: Question; readonly open: Effect.Effect<void> } | undefined

    const ask: OwnHost["ask"] = (question) =>
      Effect.suspend(() => {
        execution.question = question
        return new ApprovalRequired()
      })

    const open = Effect.fnUntraced(function* (request: GateRequest, connection: object | undefined) {
      shared = connection !== undefined && connection === journal.connection
      if (shared && tool.callsOutside) applyIntent = yield* journal.stage({ started: call.id, useApproval })
      if (shared || (tool.readOnly && !useApproval)) return
      yield* journal.commit({ started: tool.readOnly ? undefined : call.id, useApproval })
      useApproval = undefined
      exposed = !tool.readOnly && connection === undefined
      hasWritten = exposed ? request.wasServed : undefined
    })

    const onChanges: ToolHost["onChanges"] = (changes) => {
      if (!onTrial) return Effect.void
      const isAsShown = Equal.equals(shownOf(approval!.rehearsed![0]!.changes), shownOf(changes))
      return isAsShown ? onTrial.open : ask(onTrial.question)
    }

    const host: OwnHost = {
      ask,
      probing,
      trail,
      // Only a call that someone has seen has anything to be compared with.
      onChanges: previewed && approval?.rehearsed ? onChanges : undefined,
      onIntent: Effect.sync(() => {
        applyIntent?.()
        useApproval = undefined
        exposed = hasIntent = true
      }),
      gate: Effect.fnUntraced(function* (request, connection) {
        isUndone = connection !== undefined && connection === journal.connection
        const decider = request.needs ?? (agent.isGated(tool) ? "owner" : undefined)
        const decoded = yield* request.arguments
        trail.reachedGate(decoded)
        const question: Question | undefined = decider && { decider, arguments: decoded, fixed: request.fixed }
        if (question && (!answers(approval, question) || (previewed && !approval?.rehearsed))) {
          execution.question = question
          return false
        }
        if (probing) return false
        onTrial = question && previewed && { question, open: open(request, connection) }
        if (!onTrial) yield* open(request, connection)
        return true
      }),
      beforeCommit: (value) => {
        exposed = hasIntent || (!shared && !tool.readOnly)
        if (!shared) return Effect.void
        return trail.entry(success(session, tool, value)).pipe(
          Effect.flatMap((entry) => journal.stage(entry)),
          Effect.map((apply) => void (staged = { value, apply }))
        )
      }
    }

    // An interruption or a lost connection can hide a commit that went through. The store knows.
    const settle = Effect.fnUntraced(function* (exit: Exit.Exit<Option.Option<Schema.Json>, unknown>) {
      if (Exit.isSuccess(exit) && Option.isSome(exit.value)) execution.output = exit.value
      else if (staged && (yield* journal.hasResult(call.id))) execution.output = staged
      else if (hasWritten?.()) {
        execution.output = { value: unpresented }
        if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause)) {
          yield* Effect.logError(`The result of "${tool.name}" could not be presented. Its write stands`, exit.cause)
        }
      }
      if (execution.output) return staged?.apply()
      const wasRefused = Exit.isFailure(exit) && exit.cause.reasons.every(Cause.isFailReason)
      const saysSo = Exit.isFailure(exit) && codeOf(exit.cause) === "outcome_unknown"
      execution.isInDoubt = (saysSo || (exposed && !wasRefused)) && !tool.idempotent
    })

    return (
      Effect.tapError(tool.call(raw, host), () => rehearse) as Effect.Effect<Schema.Json, ToolError | ApprovalRequired>
    ).pipe(
      Effect.timeoutOption(timeout),
      Effect.onExit(settle),
      Effect.exit,
      Effect.flatMap((exit) => {
        if (execution.output) return Effect.succeed(execution.output.value)
        if (Exit.isFailure(exit)) return Effect.failCause(exit.cause as Cause.Cause<ToolError | ApprovalRequired>)
        const why = `The call was stopped after ${Duration.format(Duration.fromInputUnsafe(timeout))}.`
        return Effect.fail(
          exposed ? unknown(why) : new ToolError({ code: "timeout", message: `${why} Nothing was changed.` })
        )
      }),
      Effect.tapError((error) => Effect.sync(() => (doubt = isUnknown(error) ? error : undefined))),
      Effect.onError((cause) => trail.failed(codeOf(cause)))
    )
  })

  /** A write on the store's connection commits only with its result, and the store takes one result for a call. */
  const tryUpTo = (reruns: number): Execution["run"] =>
    Effect.catchCause(Effect.andThen(trail.begin, once), (cause) =>
      reruns > 0 && isUndone && !tool.readOnly && !tool.callsOutside && lostConnection(cause)
        ? Effect.andThen(Effect.logWarning(`"${tool.name}" lost its connection, and runs again.`), tryUpTo(reruns - 1))
        : Effect.failCause(cause)
    )

  const unlessDone = Effect.suspend(() => {
    if (execution.output) return Effect.succeed(execution.output.value)
    if (execution.isInDoubt && !tool.callsOutside) return Effect.fail(doubt ?? unknown("The call was broken off."))
    return tryUpTo(mostReruns)
  })
  const execution: Execution = { run: Semaphore.makeUnsafe(1).withPermit(unlessDone), isInDoubt: false }
  return execution
}
