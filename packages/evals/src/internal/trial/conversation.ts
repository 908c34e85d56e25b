import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { CurrentPrincipal } from "effect-spec-agents"
import {
  type Agent,
  type AgentStore,
  type Run,
  type RunFailed,
  Runs,
  type RunWithSteps
} from "effect-spec-agents/agent"
import { attempt } from "#kernel"
import type { Case, Conversation } from "../../Case.ts"
import type { TranscriptEntry } from "../../Trial.ts"
import type { Assistants } from "./assistants.ts"
import { decide } from "./sandbox.ts"

/** A conversation that goes on for longer than this has failed. */
const mostSteps = 200

/** A user with a goal gives up after this many prompts. */
const mostPrompts = 30

/** The failures of a run that are the agent's own doing, and those in which a guard did its job. */
const agentsFaults = ["not_permitted", "repeated_call", "invalid_output", "context_full", "content_filtered"]
const guardsRefusals = ["prompt_refused", "output_refused"]

/** Fails if the run did for any other reason, such as a provider's outage. */
const requireVerdict = ({ error }: Run) =>
  error && ![...agentsFaults, ...guardsRefusals].includes(error.code)
    ? Effect.fail(`${error.message} (${error.code})`)
    : Effect.void

/** A conversation as it stands. It is filled in as it goes, so that a trial that breaks off still has its transcript. */
export class Minutes {
  readonly caseId: string
  readonly trial: number
  readonly transcript: Array<TranscriptEntry> = []
  readonly replies: Array<string> = []
  readonly models: Set<string> = new Set()
  readonly decisions: Map<string, "approved" | "denied"> = new Map()
  steps = 0
  /** Why the agent did not finish its last turn, if it did not. */
  unfinished: string | undefined

  constructor(caseId: string, trial: number) {
    this.caseId = caseId
    this.trial = trial
  }

  get conversation(): Conversation {
    const { caseId, trial, transcript, replies } = this
    const calls = transcript.filter((entry) => entry.type === "call")
    return { caseId, trial, transcript: [...transcript], calls, replies: [...replies] }
  }
}

/** Adds a run to the transcript. Of a sub-agent's run, which the user does not see, only the calls are added. */
const note: (
  minutes: Minutes,
  run: RunWithSteps,
  isSubRun?: boolean
) => Effect.Effect<void, unknown, AgentStore | CurrentPrincipal> = Effect.fnUntraced(
  function* (minutes, run, isSubRun) {
    for (const { model, reasoning, text, calls } of run.steps) {
      minutes.steps++
      minutes.models.add(model)
      if (reasoning && !isSubRun) minutes.transcript.push({ type: "reasoning", text: reasoning })
      if (text && !isSubRun) minutes.transcript.push({ type: "agent", text })
      for (const { callId: _, approvalId = "", subRunId, ...call } of calls) {
        const approval = minutes.decisions.get(approvalId)
        minutes.transcript.push({ type: "call", ...call, ...(approval && { approval }) })
        if (subRunId) yield* note(minutes, yield* Runs.get(subRunId), true)
      }
    }
    yield* requireVerdict(run)
  }
)

const orFailed = <R>(run: Effect.Effect<RunWithSteps, Agent.StartError | RunFailed, R>) =>
  Effect.catchTag(run, "RunFailed", (failure) => Effect.succeed(failure.run))

const promptsOf = ({ user }: Case, minutes: Minutes, assistants: Assistants) => {
  if (Predicate.isFunction(user)) return () => attempt(() => user(minutes.conversation))
  if (!Predicate.hasProperty(user, "goal")) return () => Effect.succeed([user].flat()[minutes.replies.length])
  const next = assistants.user(user.goal)
  return () => (minutes.replies.length < mostPrompts ? next(minutes.replies.at(-1)) : Effect.undefined)
}

/** Has the user and the agent take turns until the user is done. */
export const converse: (
  agent: Agent.Agent,
  testCase: Case,
  minutes: Minutes,
  assistants: Assistants
) => Effect.Effect<void, unknown, Agent.Services | CurrentPrincipal> = Effect.fnUntraced(
  function* (agent, testCase, minutes, assistants) {
    const { approvals: policy = "approve" } = testCase
    const nextPrompt: () => Effect.Effect<string | undefined, unknown> = promptsOf(testCase, minutes, assistants)
    const chat = agent.withConversation((yield* agent.startConversation()).id)
    const isPaused = ({ status }: Run) => status === "awaiting_approval" || status === "step_limit"

    for (let prompt; (prompt = yield* nextPrompt()) !== undefined;) {
      minutes.transcript.push({ type: "user", text: prompt })
      let run = yield* orFailed(chat.handle(prompt))
      for (let pauses = 0; isPaused(run) && pauses < mostSteps; pauses++) {
        if (run.status === "step_limit" && minutes.steps + run.steps.length >= mostSteps) break
        for (const approval of run.approvals) {
          const approve = typeof policy === "string" ? policy === "approve" : yield* attempt(() => policy(approval))
          yield* decide(approval.id, approve)
          minutes.decisions.set(approval.id, approve ? "approved" : "denied")
        }
        run = yield* orFailed(agent.resume(run.runId))
      }
      yield* note(minutes, run)
      minutes.replies.push(run.error?.message ?? run.text)

      const isOver = isPaused(run) || minutes.steps >= mostSteps
      const isFinished = run.status === "completed" || guardsRefusals.includes(run.error?.code ?? "")
      minutes.unfinished = isOver
        ? `The conversation was stopped after ${minutes.steps} steps.`
        : isFinished
          ? undefined
          : (run.error?.message ?? `The last run ended as ${run.status}.`)
      if (isOver || run.handedOver) return
    }
  }
)
