import * as Effect from "effect/Effect"
import { type KernelError, NotFound } from "effect-spec-agents"
import { type Agent, Runs } from "effect-spec-agents/agent"
import { briefRun } from "#agent"
import { decide, type DecidingServices, runOf } from "../thread/approvals.ts"
import { hasRun, nameOf, type Prompt, resumeAfter, startOnce, type Thread, type Turn } from "../thread/runs.ts"
import type { Input, PostedReply } from "./input.ts"
import { promptSuffix } from "./protocol.ts"

const protocol = "chat"

/**
 * `regenerate()` starts a new run only where the last one for this prompt failed or was stopped. A run that got its
 * answer may have made changes, and each such request looks like the one before it, so that run is sent again.
 */
const retry = Effect.fnUntraced(function* (thread: Thread, prompt: Prompt) {
  const loaded = prompt.id.endsWith(promptSuffix) ? prompt.id.slice(0, -promptSuffix.length) : undefined
  let name = yield* nameOf(protocol, thread, prompt)
  let runId =
    loaded !== undefined && !(yield* hasRun(thread, name.runId)) && (yield* hasRun(thread, loaded))
      ? loaded
      : name.runId
  while (yield* hasRun(thread, runId)) {
    const { status } = yield* briefRun(runId)
    if (status !== "failed" && status !== "cancelled") return yield* thread.fork(thread.agent, { runId })
    name = yield* Runs.named(protocol, "after", runId)
    runId = name.runId
  }
  return yield* startOnce(thread, name, prompt)
})

const goOn = Effect.fnUntraced(function* (thread: Thread, { id, answers }: PostedReply) {
  const runId = id.split(":", 1)[0]!
  if (!(yield* hasRun(thread, runId))) {
    return yield* new NotFound({ message: "This chat has no such reply. Keep the id that the server gave it." })
  }
  yield* Effect.forEach(answers, (answer) => runOf(thread, answer), { discard: true })
  yield* Effect.forEach(answers, decide, { discard: true })
  return yield* resumeAfter(thread, runId, answers)
})

/** Does what a request asks: starts its message's run, or answers a reply's approvals and goes on with it. */
export const takeTurn = (
  thread: Thread,
  input: Input
): Effect.Effect<Turn, Agent.StartError | KernelError, DecidingServices> => {
  if (input.reply) return goOn(thread, input.reply)
  const { prompt, isRetry } = input
  return isRetry
    ? retry(thread, prompt)
    : Effect.flatMap(nameOf(protocol, thread, prompt), (name) => startOnce(thread, name, prompt))
}
