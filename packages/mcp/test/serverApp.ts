import { Effect, Layer, Schema } from "effect"
import {
  FieldMarking,
  Permission,
  Progress,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"

class Shipped extends Schema.TaggedError<Shipped>()("Shipped", {}) {}

const orders = [
  { id: 1, ownerId: "ada", status: "open", margin: 3 },
  { id: 2, ownerId: "bob", status: "open", margin: 5 },
  { id: 3, ownerId: "ada", status: "shipped", margin: 8 }
]

const order = {
  reads: { id: Schema.Int },
  presenter: Schema.Struct({ id: Schema.Int, status: Schema.String, margin: Schema.Int.pipe(FieldMarking.hidden) })
}
const find = ({ id }) => orders.find((row) => row.id === id)
const IsOwner = Permission.row(({ principal, instance }) => instance.ownerId === principal.id)

const GetOrder = SelectorSpec()("get_order", { kind: "one", description: "One order.", ...order })
  .selector(find)
  .permissions(IsOwner)

const CancelOrder = ServiceSpec()("cancel_order", {
  description: "Cancel an order.",
  summary: "Cancel order",
  errors: [Shipped],
  ...order
})
  .instance(find)
  .permissions(IsOwner)
  .service(({ instance }) =>
    instance.status === "shipped" ? Effect.fail(new Shipped()) : Effect.succeed({ ...instance, status: "cancelled" })
  )

const service = (name, options, body) =>
  ServiceSpec()(name, { description: `Does ${name}.`, ...options })
    .permissions(Permission.SignedIn)
    .service(body)

const Refund = ServiceSpec()("refund", { description: "Pay money back." })
  .permissions(Permission.SignedIn)
  .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
  .service(() => Effect.void)

const WhoAmI = service(
  "who_am_i",
  {
    destructive: false,
    idempotent: true,
    presenter: Schema.Struct({ id: Schema.String, transport: Schema.String, ipAddress: Schema.optional(Schema.String) })
  },
  ({ principal, call }) => Effect.succeed({ ...call, id: principal.id })
)

const Report = service(
  "report",
  { reads: { steps: Schema.Array(Schema.NullOr(Schema.Finite)) } },
  ({ args, principal }) =>
    Effect.forEach(args.steps, (step) =>
      Progress.report({ message: principal.id, ...(step !== null && { progress: step, total: 10 }) })
    )
)

/** Each job's state, by its name: `waiting`, `released` or `interrupted`. */
const jobs = new Map()
const job = { reads: { job: Schema.String } }
const State = Schema.Struct({ state: Schema.String })

const Wait = service("wait", { ...job, presenter: Schema.Struct({ by: Schema.String }) }, ({ args, principal }) =>
  Effect.gen(function* () {
    jobs.set(args.job, "waiting")
    yield* Progress.report({ message: principal.id, progress: 1, total: 2 })
    while (jobs.get(args.job) === "waiting") yield* Effect.sleep(5)
    return { by: principal.id }
  }).pipe(Effect.onInterrupt(() => Effect.sync(() => jobs.set(args.job, "interrupted"))))
)
const Release = service("release", job, ({ args }) => Effect.sync(() => jobs.set(args.job, "released")))
const JobState = service("job_state", { ...job, presenter: State }, ({ args }) =>
  Effect.succeed({ state: jobs.get(args.job) ?? "unknown" })
)

const Crash = service("crash", {}, () => Effect.die(new Error("the password is hunter2")))

const Chatter = service("chatter", {}, () =>
  Effect.andThen(
    Effect.log("from Effect.log"),
    Effect.sync(() => {
      console.log("from console.log")
      process.stdout.write("from process.stdout")
    })
  )
)

const Audit = service("audit", {}, () => Effect.void)

export const specs = SpecRegistry.make(
  GetOrder,
  CancelOrder,
  Refund,
  WhoAmI,
  Report,
  Wait,
  Release,
  JobState,
  Crash,
  Chatter,
  Audit
)

export const services = Layer.provide(specs.layer, Transactor.layerNone)

export const options = {
  name: "shop",
  version: "1.2.3",
  instructions: "Look an order up before you cancel it.",
  isListed: ({ name, principal }) => name !== "audit" || principal.id === "bob"
}
