import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import { ApprovalRequired, type GateRequest } from "effect-spec-agents"
import { type Tool, ToolError, type ToolHost } from "effect-spec-agents/tools"
import type { Approval } from "../../records/Records.ts"
import { answers, approvedArguments, type Question } from "../approval/approvals.ts"
import type { Trail } from "./callTrail.ts"
import { lostConnection } from "./lostConnection.ts"
import { observe, shownOf } from "../approval/previews.ts"
import { raceIfWaiting } from "../run/race.ts"
import { success, unpresented } from "./results.ts"
import type { Session } from "../run/session.ts"
import type { Call } from "../conversation/transcript.ts"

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

type Outcome = Effect.Effect<Schema.Json, ToolError | ApprovalRequired>

/** What is known of one try at a call. */
interface Try {
  /** Its transaction is on the store's connection. */
  shared: boolean
  /** Whether it is known to have left nothing behind, if it fails. */
  isUndone: boolean
  /** From here on, a failure may leave the write in place. */
  exposed: boolean
  /** Whether a write that nothing rolls back has finished. */
  hasWritten?: (() => boolean) | undefined
  staged?: { readonly value: Schema.Json; readonly apply: () => void }
  applyIntent?: () => void
  /** Set where the approval holds only if the write does what it showed. */
  onTrial?: { readonly question: Question; readonly open: Effect.Effect<void> } | undefined
}

const [opened, shut] = [Effect.succeed(true), Effect.succeed(false)]
const timedOut = Symbol("timed out")
const defaultTimeout = Duration.seconds(60)

/**
 * One call of a tool, joined to the run's store. Where the tool's transaction is on the store's connection, the result
 * and the use of the approval commit with the write. Any other write is recorded as started first. With `probing`, the
 * gate stays shut either way.
 */
export class Execution {
  /** Set once the gate has stopped the call for want of an approval. */
  question: Question | undefined
  /** Set once the tool has given its result. */
  output: { readonly value: Schema.Json } | undefined
  /** Set once a try was broken off where it may have written. */
  isInDoubt = false
  /** As the model sent them, or as they were approved. */
  readonly arguments: Schema.Json
  readonly session: Session
  readonly tool: Tool.Tool
  readonly call: Call
  readonly probing: boolean
  readonly trail: Trail
  readonly #approval: Approval | undefined
  #useApproval: string | undefined
  #hasIntent: boolean
  /** What the last try said when it left its outcome open. */
  #doubt: ToolError | undefined

  constructor(
    session: Session,
    tool: Tool.Tool,
    call: Call,
    approval: Approval | undefined,
    probing: boolean,
    trail: Trail
  ) {
    this.arguments = approval ? approvedArguments(approval) : call.params
    this.session = session
    this.tool = tool
    this.call = call
    this.probing = probing
    this.trail = trail
    this.#approval = approval
    this.#useApproval = approval?.status === "approved" ? approval.id : undefined
    this.#hasIntent = tool.callsOutside === true && call.started
  }

  /** Runs the tool, unless it has already given a result or may already have written. One at a time. */
  run(context: Context.Context<never>): Outcome {
    if (this.output) return Effect.succeed(this.output.value)
    if (this.isInDoubt && !this.tool.callsOutside)
      return Effect.fail(this.#doubt ?? unknown("The call was broken off."))
    return this.#try(context, mostReruns)
  }

  get #previewed() {
    return this.tool.unseal && this.tool.bare
  }

  #try(context: Context.Context<never>, reruns: number): Outcome {
    const { tool } = this
    // A spec does nothing before its gate.
    const state: Try = { shared: false, isUndone: tool.bare !== undefined, exposed: this.#hasIntent }
    const timeout = tool.timeout ?? this.session.agent.toolTimeout ?? defaultTimeout
    this.trail.begin()
    const called = Effect.suspend(() => tool.call(this.arguments, this.#hostOf(state)) as Outcome)
    const work = this.#previewed ? Effect.tapError(called, () => this.#rehearse()) : called
    const timed = raceIfWaiting(context, work, () => Effect.as(Effect.sleep(timeout), timedOut))
    const settled = Effect.onExitPrimitive(timed, (exit) => this.#settle(state, exit))
    return Effect.matchCauseEffect(settled, {
      onSuccess: () => {
        if (this.output) return Effect.succeed(this.output.value)
        const why = `The call was stopped after ${Duration.format(Duration.fromInputUnsafe(timeout))}.`
        const late = state.exposed
          ? unknown(why)
          : new ToolError({ code: "timeout", message: `${why} Nothing was changed.` })
        return this.#failed(Cause.fail(late))
      },
      onFailure: (cause) => {
        if (this.output) return Effect.succeed(this.output.value)
        const failed = this.#failed(cause)
        // A write on the store's connection commits only with its result, and the store takes one result for a call.
        if (reruns === 0 || !state.isUndone || tool.readOnly || tool.callsOutside || !lostConnection(cause))
          return failed
        const warning = Effect.logWarning(`"${tool.name}" lost its connection, and runs again.`)
        return Effect.flatMap(warning, () => this.#try(context, reruns - 1))
      }
    })
  }

  #failed(cause: Cause.Cause<ToolError | ApprovalRequired>): Outcome {
    const error = cause.reasons.find(Cause.isFailReason)?.error
    if (error) this.#doubt = isUnknown(error) ? error : undefined
    this.trail.failed(codeOf(cause))
    return Effect.failCause(cause)
  }

  #hostOf(state: Try): OwnHost {
    const shown = this.#previewed && this.#approval?.rehearsed
    return {
      ask: (question) => this.#ask(question),
      probing: this.probing,
      trail: this.trail,
      // Only a call that someone has seen has anything to be compared with.
      onChanges:
        shown &&
        ((changes) => {
          if (!state.onTrial) return Effect.void
          const isAsShown = Equal.equals(shownOf(shown[0]!.changes), shownOf(changes))
          return isAsShown ? state.onTrial.open : this.#ask(state.onTrial.question)
        }),
      onIntent: Effect.sync(() => {
        state.applyIntent?.()
        this.#useApproval = undefined
        state.exposed = this.#hasIntent = true
      }),
      gate: (request, connection) => {
        state.isUndone = connection !== undefined && connection === this.session.journal.connection
        return Effect.flatMap(request.arguments, (decoded) => this.#gate(state, request, decoded, connection))
      },
      beforeCommit: (value) => {
        const { session, tool, trail } = this
        state.exposed = this.#hasIntent || (!state.shared && !tool.readOnly)
        if (!state.shared) return Effect.void
        const staging = session.journal.stage(trail.entry(success(session, tool, value)))
        return Effect.map(staging, (apply) => void (state.staged = { value, apply }))
      }
    }
  }

  #ask(question: Question): Effect.Effect<never, ApprovalRequired> {
    return Effect.suspend(() => {
      this.question = question
      return new ApprovalRequired()
    })
  }

  #gate(
    state: Try,
    request: GateRequest,
    decoded: Schema.JsonObject,
    connection: object | undefined
  ): Effect.Effect<boolean> {
    const decider = request.needs ?? (this.session.agent.isGated(this.tool) ? "owner" : undefined)
    this.trail.reachedGate(decoded)
    const question: Question | undefined = decider && { decider, arguments: decoded, fixed: request.fixed }
    if (question && (!answers(this.#approval, question) || (this.#previewed && !this.#approval?.rehearsed))) {
      this.question = question
      return shut
    }
    if (this.probing) return shut
    state.onTrial = question &&
      this.#previewed && { question, open: Effect.suspend(() => this.#open(state, request, connection)) }
    return state.onTrial ? opened : Effect.flatMapEager(this.#open(state, request, connection), () => opened)
  }

  #open(state: Try, request: GateRequest, connection: object | undefined): Effect.Effect<void> {
    const { tool, call, session } = this
    const useApproval = this.#useApproval
    state.shared = connection !== undefined && connection === session.journal.connection
    if (state.shared && tool.callsOutside) {
      const staging = session.journal.stage({ started: call.id, useApproval })
      return Effect.map(staging, (apply) => void (state.applyIntent = apply))
    }
    if (state.shared || (tool.readOnly && !useApproval)) return Effect.void
    return Effect.map(session.journal.commit({ started: tool.readOnly ? undefined : call.id, useApproval }), () => {
      this.#useApproval = undefined
      state.exposed = !tool.readOnly && connection === undefined
      state.hasWritten = state.exposed ? request.wasServed : undefined
    })
  }

  /** Adds to the question what the call would do. A call that its rehearsal refuses is not asked about. */
  #rehearse(): Effect.Effect<void, ToolError | ApprovalRequired> {
    const { question, tool } = this
    if (!question) return Effect.void
    this.question = undefined
    const rehearsal = observe(tool, (host) => tool.bare!.dispatch(this.arguments, { ...host, isRehearsed: true }))
    return Effect.map(
      rehearsal,
      ({ call }) => void (this.question = { ...question, rehearsed: [call] })
    ) as Effect.Effect<void>
  }

  #settle(state: Try, exit: Exit.Exit<Schema.Json | typeof timedOut, unknown>): Effect.Effect<void> | undefined {
    if (Exit.isSuccess(exit) && exit.value !== timedOut) {
      this.output = { value: exit.value }
      return void state.staged?.apply()
    }
    // An interruption or a lost connection can hide a commit that went through. The store knows.
    const isStored = state.staged ? this.session.journal.hasResult(this.call.id) : shut
    return Effect.flatMap(isStored, (isStored) => {
      const cause = Exit.isFailure(exit) ? exit.cause : undefined
      this.output = isStored ? state.staged : state.hasWritten?.() ? { value: unpresented } : undefined
      if (this.output) {
        state.staged?.apply()
        return isStored || !cause || Cause.hasInterruptsOnly(cause)
          ? Effect.void
          : Effect.logError(`The result of "${this.tool.name}" could not be presented. Its write stands`, cause)
      }
      const wasRefused = cause?.reasons.every(Cause.isFailReason)
      const saysSo = cause !== undefined && codeOf(cause) === "outcome_unknown"
      this.isInDoubt = (saysSo || (state.exposed && !wasRefused)) && !this.tool.idempotent
      // No handler of errors sees an interruption.
      if (cause && Cause.hasInterrupts(cause)) this.trail.failed(codeOf(cause))
      return Effect.void
    })
  }
}
