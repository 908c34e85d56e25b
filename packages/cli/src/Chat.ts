import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Pull from "effect/Pull"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import { type CurrentPrincipal, type KernelError, Principal } from "effect-spec-agents"
import { type Agent, AgentStore, type PendingApproval, type Run, type RunEvent } from "effect-spec-agents/agent"
import { difference } from "./internal/difference.ts"
import { inputLines } from "./internal/input.ts"
import { origins } from "./internal/origins.ts"
import { plainFormat, toStderr, write, writeJson } from "./internal/output.ts"
import { transcript } from "./internal/transcript.ts"

export interface Options<R> {
  /** The conversation to go on with. Without it a new one is started. */
  readonly conversationId?: string | undefined
  /** Who decides the approvals that the user may not. Without one, they are left to someone elsewhere. */
  readonly approver?: Principal | undefined
  /** Prints each event as a line of JSON, and the questions on standard error. */
  readonly json?: boolean | undefined
  /** Answers in place of standard input. `undefined` means that there is no more to say. */
  readonly answer?: ((to: "prompt" | "question") => string | undefined) | undefined
  /** Lines of your own, to print after an event's. */
  readonly annotate?: ((event: RunEvent) => Effect.Effect<ReadonlyArray<string>, never, R>) | undefined
}

/** Logs that suit a chat: plain lines on standard error, with a stack trace only for a defect. */
export const layerLogger: Layer.Layer<never> = Logger.layer([toStderr(plainFormat)])

/** Takes a line at a time, also of those that arrive before they are asked for. */
const lineReader = Effect.map(Stream.toPull(Stream.rechunk(inputLines, 1)), (pull) =>
  Pull.catchDone(
    Effect.map(pull, ([line]) => line),
    () => Effect.undefined
  )
)

/**
 * Holds a conversation on the terminal until the input ends, and gives its last run. It asks before each call that
 * needs approval, and anything but a yes denies.
 */
export const converse = <R, M, Own = never>(
  agent: Agent.Agent<R, M>,
  { conversationId, approver, json = false, answer, annotate }: Options<Own> = {}
): Effect.Effect<
  Run | undefined,
  Agent.StartError | KernelError,
  R | M | Own | Agent.Services | CurrentPrincipal | Stdio
> =>
  Effect.gen(function* () {
    const [stdio, nextLine] = [yield* Stdio, yield* lineReader]
    const isTyped = !answer && (yield* stdio.stdinIsTerminal)
    const say = (text: string) => write(text, json ? "stderr" : "stdout")

    const ask = Effect.fnUntraced(function* (to: "prompt" | "question", text: string) {
      yield* say(text)
      const line = answer ? answer(to) : yield* nextLine
      if (line === undefined || !isTyped) yield* say(`${line ?? ""}\n`)
      return line
    })
    const confirm = (question: string) =>
      Effect.map(ask("question", `  ${question} [y/N] `), (line = "") => /^y(es)?$/i.test(line.trim()))

    const show = Effect.fnUntraced(function* <E, Needs>(events: Stream.Stream<RunEvent, E, Needs>) {
      const textOf = transcript(agent.name)
      let run: Run | undefined
      yield* Stream.runForEach(
        events,
        Effect.fnUntraced(function* (event) {
          if (event.type === "run_finished") run = event.run
          yield* json ? writeJson(event, true) : say(textOf(event))
          for (const line of annotate ? yield* annotate(event) : []) yield* say(`  ${line}\n`)
        })
      )
      return run!
    })

    /** Whether the run may be tried again. */
    const decide = Effect.fnUntraced(function* (approval: PendingApproval) {
      const { id, confirm: question, exposure } = approval
      yield* say(difference(approval))
      if (exposure) yield* say(origins(exposure))
      const isOwn = (yield* (yield* AgentStore).approvals.get(id)).decider === "owner"
      const decider = isOwn ? yield* Principal : approver
      if (!decider) return yield* confirm(`Someone else must decide approval ${id}. Have they?`)
      const approve = yield* confirm(`${isOwn ? "" : `As ${decider.id}: `}${question ?? "Approve?"}`)
      const refuse = () => Effect.as(say(`  ${decider.id} may not decide approval ${id}.\n`), false)
      return yield* agent.decide(id, { approve }).pipe(
        Effect.provideService(Principal, decider),
        Effect.as(true),
        Effect.catchTags({
          // It expired, or was decided elsewhere, while the question stood.
          Conflict: ({ message }) => Effect.as(say(`  ${message}\n`), true),
          NotFound: refuse,
          NotPermitted: refuse
        })
      )
    })

    const mayGoOn = Effect.fnUntraced(function* ({ status, approvals }: Run) {
      if (status === "step_limit") return yield* confirm("The agent has taken many steps. Go on?")
      return status === "awaiting_approval" && (yield* Effect.forEach(approvals, decide)).every(Boolean)
    })

    if (isTyped) yield* say("Ctrl-D ends the chat.\n")
    let run: Run | undefined
    for (let prompt; (prompt = yield* ask("prompt", "\nyou> ")) !== undefined;) {
      if (prompt.trim() === "") continue
      const id = run?.conversationId ?? conversationId
      run = yield* show((id === undefined ? agent : agent.withConversation(id)).stream(prompt))
      while (yield* mayGoOn(run)) run = yield* show(agent.resumeStream(run.runId))
    }
    if (run) yield* say(`This was conversation ${run.conversationId}.\n`)
    return run
  }).pipe(Effect.scoped)
