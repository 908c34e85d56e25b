import * as Effect from "effect/Effect"
import { type KernelError, NotFound, ServiceValidationError } from "effect-spec-agents"
import { type Agent, AgentStore } from "effect-spec-agents/agent"
import { type Answer, decide, type DecidingServices, runOf } from "../thread/approvals.ts"
import { nameOf, newestRun, resumeAfter, startOnce, type Thread, type Turn } from "../thread/runs.ts"
import { callsIn, lastMention } from "./earlier.ts"
import type { Input } from "./input.ts"

const decideAt = (answer: Answer, at: number) =>
  Effect.catchTag(decide(answer), "ServiceValidationError", ({ issues }) => {
    const posted = issues.map(({ path: [field, ...rest], ...issue }) => ({
      ...issue,
      path: ["resume", at, "payload", field === "reason" ? field : "editedArgs", ...rest]
    }))
    return new ServiceValidationError({ issues: posted })
  })

/**
 * Does what a request asks: starts its message's run, answers interrupts, or rejoins the thread's newest run. `after`
 * is the last of that run's events that the client is known to have.
 */
export const takeTurn: (
  thread: Thread,
  input: Input
) => Effect.Effect<{ readonly turn: Turn; readonly after: number }, Agent.StartError | KernelError, DecidingServices> =
  Effect.fnUntraced(function* (thread, { prompt, answers, messages }) {
    const { runs } = yield* AgentStore
    const interrupted = yield* Effect.forEach(answers, (answer) => runOf(thread, answer)).pipe(
      Effect.catchTag("NotFound", () => new NotFound({ message: "This thread has no such interrupt." }))
    )

    if (prompt) {
      const name = yield* nameOf("ag-ui", thread, prompt)
      // A client may post the interrupted run's own message again beside its answers.
      if (!interrupted.includes(name.runId)) {
        if (answers.some(({ approve }) => approve)) {
          const message =
            "A new message withdraws what waits for you. Send the approval first, or cancel the interrupt."
          return yield* ServiceValidationError.at(["resume"], message)
        }
        return { turn: yield* startOnce(thread, name, prompt), after: 0 }
      }
    }

    const runId = interrupted.at(-1) ?? (yield* newestRun(thread))
    if (runId === undefined)
      return yield* ServiceValidationError.at(["messages"], "Expected a user message at the end.")
    yield* Effect.forEach(answers, decideAt, { discard: true })
    // Whoever answers an interrupt has been sent all that came before it.
    const answered = new Set(answers.map(({ id }) => id))
    const raised = (answers.length > 0 ? yield* runs.events(runId, 0) : []).findLast(
      (event) => event.type === "approval_requested" && answered.has(event.approval.id)
    )
    // What a run said before the user's last message stays in its place.
    const before = messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1)
    const after = raised?.id ?? (yield* lastMention(runId, callsIn(before).get(runId)))
    return { turn: yield* resumeAfter(thread, runId, answers), after }
  })
