import { Console, Effect, Predicate, Stream } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Principal } from "effect-spec-agents"
import type { PendingApproval, Run, RunEvent } from "effect-spec-agents/agent"
import { Desk } from "./Airline.ts"
import { SendCertificate } from "./CustomerSpecs.ts"
import { staffId } from "./Sample.ts"

/** Whoever sits at the terminal. Each gives `undefined` once there is nothing more to say. */
export interface Person {
  readonly prompt: Effect.Effect<string | undefined>
  readonly answer: (question: string) => Effect.Effect<string | undefined>
}

const brief = (value: unknown) => {
  const text = JSON.stringify(value)
  return text.length > 100 ? `${text.slice(0, 99)}…` : text
}

/** Prints the row of the reservation that a call or a result names, straight from its table. */
const showRow = Effect.fnUntraced(function* (label: string, value: unknown) {
  if (!Predicate.hasProperty(value, "reservation_id")) return
  const sql = yield* SqlClient
  const rows = yield* sql`
    select reservation_id, cabin, total_baggages, coalesce(status, 'active') as status,
      (select string_agg(flight_number || ' ' || date, ', ' order by position) from legs l
        where l.reservation_id = r.reservation_id) as flights,
      (select sum(amount) from payments p where p.reservation_id = r.reservation_id) as paid
    from reservations r where reservation_id = ${value.reservation_id}`
  for (const row of rows) {
    const columns = Object.entries(row).map(([name, column]) => `${name}=${column}`)
    yield* Console.log(`  ${label} ${columns.join("  ")}`)
  }
})

const writes = new Set(Desk.tools.filter((tool) => !tool.readOnly).map((tool) => tool.name))

/** Prints a run's events as they come, and gives the run as it ended or paused. */
const show = Effect.fnUntraced(function* <E, R>(events: Stream.Stream<RunEvent, E, R>) {
  let run: Run | undefined
  let speaking = false
  yield* Stream.runForEach(
    events,
    Effect.fnUntraced(function* (event) {
      if (event.type === "text_delta") process.stdout.write(speaking ? event.delta : `desk> ${event.delta}`)
      else if (speaking) process.stdout.write("\n")
      speaking = event.type === "text_delta"

      if (event.type === "step_discarded") yield* Console.log("  retry    The model's reply failed; asking again.")
      if (event.type === "tool_call") yield* Console.log(`  call     ${event.tool} ${brief(event.arguments)}`)
      if (event.type === "tool_result" && event.isFailure)
        yield* Console.log(`  refused  ${JSON.stringify(event.result)}`)
      if (event.type === "tool_result" && !event.isFailure) {
        yield* Console.log(`  result   ${brief(event.result)}`)
        if (writes.has(event.tool)) yield* showRow("row now ", event.result)
      }
      if (event.type === "run_finished") run = event.run
    })
  )
  return run!
})

const confirm = (person: Person, question: string) =>
  Effect.map(person.answer(`  ${question} [y/N] `), (answer = "") => /^y(es)?$/i.test(answer.trim()))

const decide = Effect.fnUntraced(function* (person: Person, approval: PendingApproval) {
  yield* Console.log(`  approval ${approval.summary}: ${JSON.stringify(approval.arguments)}`)
  yield* showRow("row was ", approval.arguments)
  // A customer cannot approve their own certificate, so here the person changes hats.
  const byStaff = approval.tool === SendCertificate.definition.name
  const approve = yield* confirm(person, byStaff ? "As a member of staff, approve?" : "Approve?")
  const decider = byStaff ? { id: staffId, role: "staff" } : yield* Principal
  yield* Desk.decide(approval.id, { approve }).pipe(Effect.provideService(Principal, decider))
})

/** One conversation with the desk, until the person has no more prompts. It gives the last run. */
export const converse = Effect.fnUntraced(function* (person: Person) {
  const chat = Desk.withConversation((yield* Desk.startConversation()).id)
  let run: Run | undefined
  for (let prompt; (prompt = yield* person.prompt) !== undefined;) {
    if (prompt.trim() === "") continue
    run = yield* show(chat.stream(prompt))
    while (run.status === "awaiting_approval" || run.status === "step_limit") {
      if (run.status === "step_limit" && !(yield* confirm(person, "The desk has taken many steps. Go on?"))) break
      for (const approval of run.approvals) yield* decide(person, approval)
      run = yield* show(Desk.resumeStream(run.runId))
    }
    if (run.status === "truncated") yield* Console.error("The model's reply was cut off at its token limit.")
    if (run.error) yield* Console.error(`The run failed: ${run.error.message}`)
  }
  return run
})
