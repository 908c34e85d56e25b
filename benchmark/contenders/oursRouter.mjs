import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { dispatch, Paging, Refusal, SelectorSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { folders, userOfToken } from "../work/orders.mjs"
import { build, IsOwner, presenter, readSpec, runnerOf } from "./oursApp.mjs"

const GetOrder = readSpec("get_order")

const ListOrders = SelectorSpec()("list_orders", {
  kind: "list",
  description: "The orders in a folder.",
  reads: { folder: Schema.String },
  presenter
})
  .selector(({ folder }) => Paging.fromArray(folders.get(folder)))
  .permissions(IsOwner)

const specs = SpecRegistry.make(GetOrder, ListOrders)
const App = Layer.provide(specs.layer, Transactor.layerNone)

export const makeCaller = async (user) => {
  const run = (await runnerOf(App))(user)
  return {
    getOrder: (input) => run(dispatch(GetOrder, input)),
    listOrders: (input) => run(dispatch(ListOrders, input))
  }
}

export const statusOf = (error) => Refusal.fromError(error, []).status

export const serve = async () => {
  const { HttpServer } = await import("effect/http/HttpServer")
  const { Authentication, Server, SpecsApi } = await import("effect-spec-agents/http")
  const Tokens = Authentication.layer(({ headers }) => userOfToken.get(headers.authorization))
  const server = await build(Server.layer(Layer.provide(SpecsApi.layer(specs), [App, Tokens]), { port: 0 }))
  return { port: Context.get(server, HttpServer).address.port, path: "/specs/get_order" }
}
