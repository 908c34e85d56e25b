import type { Event, Interrupt } from "effect/ai/AgUiSchema"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Agent, Run } from "effect-spec-agents/agent"
import { aroundTurn, follow, isOver, rejoin, type Services, type Thread, type Turn } from "../thread/runs.ts"
import { lastMention, unansweredIn } from "./earlier.ts"
import { ending, Translation } from "./events.ts"
import type { Input } from "./input.ts"
import { interruptsOf } from "./interrupts.ts"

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

  const ofRun = Effect.fnUntraced(function* (runId: string) {
    const from = runId === turn.runId ? after : yield* lastMention(runId, unanswered.get(runId))
    return follow(thread, runId === turn.runId ? turn : rejoin(runId), from).pipe(
      Stream.mapEffect((event) =>
        event.type === "at_rest" ? atRest(event.run) : Effect.succeed(translation.next(event))
      ),
      Stream.flattenIterable,
      Stream.prepend(translation.rewind(runId, from))
    )
  })

  return Stream.fromIterableEffect(aroundTurn(thread, turn.runId, [...unanswered.keys()])).pipe(
    Stream.flatMap((runId) => Stream.unwrap(ofRun(runId))),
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
