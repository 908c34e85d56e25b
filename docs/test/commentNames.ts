// The names that examples in doc comments take as given. With real types behind them, their uses are checked too.
import { Effect, Schema } from "effect"
import * as Rpc from "effect/rpc/Rpc"
import { Paging, Permission, SelectorSpec, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Agent } from "effect-spec-agents/agent"
import { agent, Workflow } from "effect-spec-agents/workflows"

export class Order {
  declare readonly id: string
  declare readonly buyerId: string
}

const [description, text, id] = ["An example.", Schema.String, Schema.String]
const presenter = Schema.Struct({ id })

export const IsStaff = Permission.make(({ principal }) => principal.role === "staff")

export class ListOrders extends SelectorSpec<ListOrders>()("list_orders", { kind: "list", description, presenter })
  .selector(() => Paging.fromArray<Order>([]))
  .permissions(IsStaff) {}

export class CancelOrder extends ServiceSpec<CancelOrder>()("cancel_order", { description, reads: { id }, presenter })
  .permissions(IsStaff)
  .service(({ args }) => Effect.succeed(args)) {}

export const specs = SpecRegistry.make(ListOrders, CancelOrder)

export const Support = Agent.make("support", {})

export const Summarize = Workflow.make("summarize", { description, args: { text }, result: text }, (args) =>
  agent(args.text)
)

export const GetUserRpc = Rpc.make("get_user", { payload: { id }, success: presenter })

export const findUser = (id: string) => Effect.succeed(id === "ada" ? { id } : undefined)
