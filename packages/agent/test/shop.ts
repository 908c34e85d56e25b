// A small shop in memory, and the ways in which these tests drive an agent over it.
import { Context, Effect, Fiber, Layer, Logger, Schema, type Scope } from "effect"
import { AiError } from "effect/ai"
import { TestClock } from "effect/testing"
import {
  FieldMarking,
  Paging,
  Permission,
  type Principal,
  SelectorSpec,
  ServiceSpec,
  SpecRegistry,
  Transactor
} from "effect-spec-agents"
import { Agent, AgentStore, Approvers, DecideApproval, ListApprovals, SpecCapability } from "effect-spec-agents/agent"
import {
  layerPrincipal,
  type Script,
  type ScriptedCall,
  type ScriptedModel,
  scriptedModel
} from "effect-spec-agents/testing"
import { Tool } from "effect-spec-agents/tools"

export const people = {
  ada: { id: "ada", tenantId: "north" },
  bob: { id: "bob", tenantId: "north" },
  manager: { id: "mia", tenantId: "north", role: "manager" },
  otherAda: { id: "ada", tenantId: "south" },
  otherManager: { id: "mia", tenantId: "south", role: "manager" }
}

interface Order {
  readonly id: string
  ownerId: string
  status: "open" | "shipped" | "cancelled"
  readonly margin: number
}

export class Shop extends Context.Service<
  Shop,
  { readonly orders: ReadonlyArray<Order>; readonly writes: Array<string> }
>()("Shop") {}

const ShopLive = Layer.sync(Shop, (): Shop["Service"] => ({
  orders: [
    { id: "o1", ownerId: "ada", status: "open", margin: 7 },
    { id: "o2", ownerId: "ada", status: "open", margin: 7 },
    { id: "shipped", ownerId: "ada", status: "shipped", margin: 7 },
    { id: "bobs", ownerId: "bob", status: "open", margin: 7 },
    { id: "mias", ownerId: "mia", status: "open", margin: 7 }
  ],
  writes: []
}))

export const writes = Shop.useSync((shop) => [...shop.writes])
export const write = (entry: string) => Shop.useSync((shop) => void shop.writes.push(entry))

const OrderOut = Schema.Struct({
  id: Schema.String.pipe(FieldMarking.handle),
  status: Schema.String,
  margin: Schema.Int.pipe(FieldMarking.hidden)
})
const IsOwner = Permission.row<Order>(({ principal, instance }) => instance.ownerId === principal.id)
const IsManager = Permission.make(({ principal }) => principal.role === "manager")
const id = Schema.String
const find = (args: { readonly id: string }) => Shop.useSync(({ orders }) => orders.find(({ id }) => id === args.id))

export class GetOrder extends SelectorSpec<GetOrder>()("get_order", {
  kind: "one",
  description: "One order.",
  reads: { id },
  presenter: OrderOut
})
  .selector(find)
  .permissions(IsOwner) {}

export class ListOrders extends SelectorSpec<ListOrders>()("list_orders", {
  kind: "list",
  description: "Your orders.",
  sorts: ["id"],
  presenter: OrderOut
})
  .selector((_, { principal }) =>
    Shop.useSync(({ orders }) => Paging.fromArray(orders.filter(({ ownerId }) => ownerId === principal.id)))
  )
  .permissions(IsOwner) {}

class TooLong extends Schema.TaggedError<TooLong>()("TooLong", { message: Schema.String }) {}

/** A write that needs no approval. */
export class AddNote extends ServiceSpec<AddNote>()("add_note", {
  description: "Add a note.",
  reads: { text: Schema.String },
  errors: [TooLong],
  destructive: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    args.text.length > 20 ? new TooLong({ message: "Be brief." }) : write(`note ${args.text}`)
  ) {}

export class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", {
  description: "Cancel an order.",
  confirm: "Cancel this order?",
  reads: { id },
  presenter: OrderOut
})
  .instance(find)
  .permissions(IsOwner)
  .precondition({ code: "not_open", reason: "It is not open.", holds: ({ instance }) => instance.status === "open" })
  .service(({ instance, principal }) =>
    Effect.map(write(`cancel ${instance.id} as ${principal.id}`), () =>
      Object.assign(instance, { status: "cancelled" })
    )
  ) {}

/** Above 100, a manager must approve. */
export class Refund extends ServiceSpec<Refund>()("refund", {
  description: "Refund an amount.",
  reads: { id, amount: Schema.Int, payee: Schema.String },
  serverArguments: { bound: { payee: ({ principal }) => principal.id } }
})
  .instance(find)
  .permissions(IsOwner)
  .approval({ by: IsManager, when: ({ args }) => args.amount > 100 })
  .service(({ args, principal }) => write(`refund ${args.amount} to ${args.payee} as ${principal.id}`)) {}

export class CloseShop extends ServiceSpec<CloseShop>()("close_shop", { description: "Close the shop." })
  .permissions(Permission.SignedIn)
  .approval({ by: IsManager, distinct: true })
  .service(() => write("close")) {}

export const specs = SpecRegistry.make(GetOrder, ListOrders, AddNote, CancelOrder, Refund, CloseShop)
export const shopping = SpecCapability.make(specs)
export const Clerk = Agent.make("clerk", { capabilities: [shopping] })

/** A plain tool without parameters. */
export const tool = <R = never>(
  name: string,
  handler: Tool.ToolOptions<{}, never, [], R>["handler"],
  metadata: Partial<Tool.ToolMetadata> = {}
) => Tool.make(name, { description: `Does ${name}.`, handler, ...metadata })

export const call = (name: string, args?: unknown, id?: string): ScriptedCall => ({ name, arguments: args, id })
export const calls = (...calls: ReadonlyArray<ScriptedCall>) => ({ calls })
export const cancel = (id: string) => call("cancel_order", { id })
export const note = (text: string) => call("add_note", { text })
export const refund = (amount: number, id = "o1") => call("refund", { id, amount })

export const aiError = (reason: AiError.AiErrorReason) => AiError.make({ module: "Test", method: "reply", reason })
export const overloaded = aiError(new AiError.InternalProviderError({ description: "secret detail" }))

export const as = (principal: Principal) => Effect.provide(layerPrincipal(principal))

const App = Layer.mergeAll(DecideApproval.layer, ListApprovals.layer, Approvers.layer([Clerk])).pipe(
  Layer.provideMerge(specs.layer),
  Layer.provideMerge([ShopLive, Transactor.layerNone, AgentStore.layerMemory, layerPrincipal(people.ada)]),
  Layer.merge(Logger.layer([]))
)

export type Services = Layer.Success<typeof App> | Layer.Success<ScriptedModel["layer"]> | Scope.Scope

/** A test's body, run as Ada in a new shop, with a model that follows the script. */
export const scenario =
  (script: Script, body: (model: ScriptedModel) => Generator<Effect.Effect<unknown, unknown, Services>, void, never>) =>
  () => {
    const model = scriptedModel(script)
    return Effect.gen(() => body(model)).pipe(Effect.scoped, Effect.provide([App, model.layer], { local: true }))
  }

/** The results that the model was last given. */
export const told = ({ requests }: ScriptedModel) => requests.at(-1)!.results.map(({ result }) => result)

/** Their error codes, with `ok` for a success. */
export const codes = ({ requests }: ScriptedModel) =>
  requests.at(-1)!.results.map(({ result, isFailure }) => (isFailure ? (result as Refused).error.code : "ok"))

/** Every result in the last request's history. */
export const allResults = ({ requests }: ScriptedModel) =>
  requests
    .at(-1)!
    .messages.flatMap((message) => (message.role === "tool" ? message.content : []))
    .flatMap((part) => (part.type === "tool-result" ? [part.result] : []))

type Refused = { readonly error: { readonly code: string } }

export const refusal = (code: string, more: object = {}) => ({ error: { code, ...more } })

/** Runs an effect while the test clock goes forward. */
export const during = <A, E, R>(duration: Parameters<typeof TestClock.adjust>[0], effect: Effect.Effect<A, E, R>) =>
  Effect.flatMap(Effect.forkChild(effect), (fiber) => Effect.andThen(TestClock.adjust(duration), Fiber.join(fiber)))

export const failureTag = <A, E extends { readonly _tag: string }, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.map(Effect.flip(effect), ({ _tag }) => _tag)
