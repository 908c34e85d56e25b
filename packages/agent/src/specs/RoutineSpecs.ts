import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  type CallContext,
  NotPermitted,
  Paging,
  Permission,
  PreconditionFailed,
  Presenter,
  SelectorSpec,
  ServiceSpec,
  ServiceValidationError
} from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { InFiring } from "../internal/routine/inFiring.ts"
import { checkTimes, nextTime } from "../internal/routine/times.ts"
import { CurrentParentCall } from "../internal/run/lineage.ts"
import { Firing, Routine, type Task } from "../records/RoutineRepository.ts"
import { Routines } from "../Routines.ts"
import { orInternal } from "./storeSpecs.ts"

// The store scopes every query to the principal, so a routine is only ever its creator's.

const text = (description: string, maxLength: number) =>
  Schema.String.annotate({ description }).check(Schema.isNonEmpty(), Schema.isMaxLength(maxLength))

const TaskIn = Schema.Struct({
  agent: Schema.optionalKey(text("The agent to give the prompt to.", 200)),
  prompt: Schema.optionalKey(text("What to ask. Each firing is a new conversation, so it must stand alone.", 10_000)),
  workflow: Schema.optionalKey(text("The workflow to start, in place of an agent and a prompt.", 200)),
  args: Schema.optionalKey(Schema.JsonObject.annotate({ description: "The workflow's arguments." }))
})

const RoutineOut = Presenter.make(
  Schema.Struct({
    ...Struct.pick(Routine.fields, ["id", "name", "cron", "timeZone"]),
    ...TaskIn.fields,
    status: Schema.Literals(["active", "paused"]),
    nextAt: Schema.optionalKey(Schema.Date),
    last: Schema.optionalKey(Schema.Struct({ ...Firing.fields, at: Schema.Date })),
    createdAt: Schema.Date
  }),
  ({ task, nextAt, last, ...routine }: Routine) => ({
    ...routine,
    ...(task.kind === "agent"
      ? { agent: task.target, prompt: task.prompt }
      : { workflow: task.target, args: task.args }),
    status: nextAt === undefined ? ("paused" as const) : ("active" as const),
    ...(nextAt !== undefined && { nextAt: new Date(nextAt) }),
    ...(last && { last: { ...last, at: new Date(last.at) } }),
    createdAt: new Date(routine.createdAt)
  })
)

const named = <A extends { readonly name: string }>(field: string, choices: ReadonlyArray<A>, name?: string) => {
  const found = name === undefined && choices.length === 1 ? choices[0] : choices.find((choice) => choice.name === name)
  const known = choices.map((choice) => `"${choice.name}"`).join(", ")
  return found
    ? Effect.succeed(found)
    : Effect.fail(
        ServiceValidationError.at([field], known ? `Expected one of ${known}.` : `No ${field} can be scheduled.`)
      )
}

const toTask = Effect.fnUntraced(function* ({ agent, prompt, workflow, args }: typeof TaskIn.Type) {
  const { agents, workflows } = yield* Routines
  if (prompt?.trim() && workflow === undefined && args === undefined)
    return { kind: "agent", target: (yield* named("agent", agents, agent)).name, prompt } satisfies Task
  if (workflow === undefined || agent !== undefined || prompt !== undefined)
    return yield* ServiceValidationError.at(["prompt"], "Expected either a prompt for an agent, or a workflow.")
  const decoded = yield* (yield* named("workflow", workflows, workflow)).arguments
    .decode(args)
    .pipe(
      Effect.catchTag(
        "ServiceValidationError",
        ({ issues }) =>
          new ServiceValidationError({ issues: issues.map((issue) => ({ ...issue, path: ["args", ...issue.path] })) })
      )
    )
  return { kind: "workflow", target: workflow, args: yield* decoded.json } satisfies Task
})

/** A firing is refused before anyone is asked, since no approval lets it set a routine going. */
const refuseFiring = Effect.gen(function* () {
  if (yield* InFiring) return yield* new NotPermitted({ message: "A routine cannot schedule or resume routines." })
})

/**
 * The agent's gate has asked by now, unless its settings exempt the tool or the model is not one of ours. This is no
 * part of validation, which also checks an approver's edit, outside the run.
 */
const requireApproved = Effect.fnUntraced(function* ({ transport }: CallContext["Service"]) {
  const parent = yield* CurrentParentCall
  if (!parent && (transport === "agent" || transport === "mcp"))
    return yield* new NotPermitted({
      message: "A routine needs a person's approval, which this client cannot ask for."
    })
  const approval = parent?.session.journal.approvals.findLast(({ callId }) => callId === parent.call.id)
  if (parent && approval?.status !== "approved" && approval?.status !== "used")
    return yield* new NotPermitted({ message: "An agent may schedule or resume a routine only with approval." })
})

const ownRoutine = ({ id }: { readonly id: string }) => orInternal(AgentStore.use(({ routines }) => routines.get(id)))

const setNext = (id: string, nextAt: number | undefined) =>
  orInternal(AgentStore.use(({ routines }) => routines.setNext(id, nextAt)))

const onOne = { reads: { id: Schema.String }, idempotent: true, atomic: false } as const

export class ScheduleRoutine extends ServiceSpec<ScheduleRoutine>()("schedule_routine", {
  description: "Have a prompt or a workflow run at set times, as you. It replaces your routine of the same name.",
  reads: {
    name: text("A short name for it.", 100),
    cron: text('Its times as a cron expression, such as "0 9 * * 1-5" for 9:00 on weekdays.', 200),
    timeZone: text('The time zone of those times, such as "Europe/Berlin".', 100),
    ...TaskIn.fields
  },
  presenter: RoutineOut,
  idempotent: true,
  atomic: false
})
  .permissions(Permission.SignedIn)
  .validate(
    Effect.fnUntraced(function* ({ args, principal }) {
      const { minInterval, resolver } = yield* Routines
      yield* refuseFiring
      yield* checkTimes(args, minInterval, yield* Clock.currentTimeMillis)
      yield* toTask(args)
      const message = "The app's PrincipalResolver does not know you, so a routine of yours could not fire."
      if (!(yield* Effect.orDie(resolver.resolve(principal))))
        return yield* new PreconditionFailed({ status: 409, code: "owner_gone", message })
    })
  )
  .service(
    Effect.fnUntraced(function* ({ args, call }) {
      yield* requireApproved(call)
      const [{ routines }, { perPrincipal }] = [yield* AgentStore, yield* Routines]
      const routine = {
        ...Struct.pick(args, ["name", "cron", "timeZone"]),
        id: crypto.randomUUID(),
        task: yield* toTask(args),
        nextAt: nextTime(args, yield* Clock.currentTimeMillis)
      }
      return yield* orInternal(routines.save(routine, perPrincipal))
    })
  ) {}

export class ListRoutines extends SelectorSpec<ListRoutines>()("list_routines", {
  kind: "list",
  description: "Your routines by name, with when each fires next and how its last firing went.",
  presenter: RoutineOut
})
  .selector(() => Effect.map(orInternal(AgentStore.use(({ routines }) => routines.all)), Paging.fromArray))
  .permissions(Permission.SignedIn) {}

export class PauseRoutine extends ServiceSpec<PauseRoutine>()("pause_routine", {
  ...onOne,
  description: "Keep one of your routines from firing. What it has started goes on.",
  presenter: RoutineOut
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => setNext(args.id, undefined)) {}

export class ResumeRoutine extends ServiceSpec<ResumeRoutine>()("resume_routine", {
  ...onOne,
  description: "Let a paused routine of yours fire again, from its next time on.",
  presenter: RoutineOut
})
  .instance(ownRoutine)
  .permissions(Permission.SignedIn)
  .validate(() => refuseFiring)
  .service(
    Effect.fnUntraced(function* ({ instance, call }) {
      yield* requireApproved(call)
      if (instance.nextAt !== undefined) return instance
      return yield* setNext(instance.id, nextTime(instance, yield* Clock.currentTimeMillis))
    })
  ) {}

export class DeleteRoutine extends ServiceSpec<DeleteRoutine>()("delete_routine", {
  ...onOne,
  description: "Delete one of your routines. What it has started goes on.",
  presenter: Schema.Struct({ id: Schema.String })
})
  .permissions(Permission.SignedIn)
  .service(({ args }) => Effect.as(orInternal(AgentStore.use(({ routines }) => routines.remove(args.id))), args)) {}
