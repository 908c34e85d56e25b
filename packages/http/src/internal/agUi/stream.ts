import type { Event, Interrupt } from "effect/ai/AgUiSchema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Agent, Run } from "effect-spec-agents/agent"
import { aroundTurn, follow, isOver, lastRows, rejoin, type Services, type Thread, type Turn } from "../thread/runs.ts"
import { type StaffReply, staffRepliesIn } from "../thread/staff.ts"
import { lastMention, unansweredIn } from "./earlier.ts"
import { ending, Translation } from "./events.ts"
import type { Input } from "./input.ts"
import { interruptsOf } from "./interrupts.ts"

/** How far back a request looks for replies of staff. */
const rowsForStaff = 50

type Events = Stream.Stream<Event, Agent.StartError, Services>

/** A turn's events after the id `after`, with what has become of the calls that the client has no result for. */
export const eventsOf = (thread: Thread, input: Input, turn: Turn, after: number): Events => {
  const translation = new Translation(input.messages)
  const unanswered = unansweredIn(input.messages)
  const interrupts: Array<Interrupt> = []
  let own: Run | undefined

  const atRest = Effect.fnUntraced(function* (run: Run) {
    const events = [...translation.close()]
    if (run.runId === turn.runId) own = run
    else if (isOver(run)) events.push(...translation.abandon(unanswered.get(run.runId)!))
    for (const interrupt of yield* interruptsOf(run)) {
      // A client must answer an interrupt before it goes on, and one that waits for staff holds nothing up any more.
      if (run === own || interrupt.metadata?.["decider"] === "owner") interrupts.push(interrupt)
      else events.push({ type: "CUSTOM", name: "approval_pending", value: interrupt })
    }
    return events
  })

  const byStaff = (replies: ReadonlyArray<StaffReply>) =>
    Stream.suspend(() => Stream.fromArray(translation.byStaff(replies)))

  const ofRun = Effect.fnUntraced(function* (runId: string, replies: ReadonlyArray<StaffReply>) {
    const from = runId === turn.runId ? after : yield* lastMention(runId, unanswered.get(runId))
    return follow(thread, runId === turn.runId ? turn : rejoin(runId), from).pipe(
      Stream.mapEffect((event) =>
        event.type === "at_rest" ? atRest(event.run) : Effect.succeed(translation.next(event))
      ),
      Stream.flattenIterable,
      Stream.prepend(translation.rewind(runId, from)),
      Stream.concat(byStaff(replies.filter((reply) => reply.runId === runId)))
    )
  })

  const all = Effect.gen(function* () {
    const runIds = yield* aroundTurn(thread, turn.runId, [...unanswered.keys()])
    const replies = staffRepliesIn(yield* lastRows(thread, rowsForStaff))
    return Stream.concat(
      byStaff(replies.filter(({ runId }) => !runIds.includes(runId))),
      Stream.flatMap(Stream.fromArray(runIds), (runId) => Stream.unwrap(ofRun(runId, replies)))
    )
  })

  return Stream.unwrap(all).pipe(
    Stream.concat(Stream.sync(() => ending(input, own!, interrupts))),
    // The run is only held up, as by a server that stops. Posting the same messages again takes it further.
    Stream.catchTag("PreconditionFailed", ({ code, message }) =>
      Stream.fromArray([
        ...translation.close(),
        { type: "RUN_ERROR", code, message, metadata: { runId: turn.runId } }
      ] as const)
    )
  )
}
