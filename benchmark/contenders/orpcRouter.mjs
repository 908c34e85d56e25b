import { once } from "node:events"
import { createServer } from "node:http"
import { createProcedureClient, ORPCError, os } from "@orpc/server"
import { RPCHandler } from "@orpc/server/node"
import { userOfToken } from "../work/orders.mjs"
import { compiled, getOrder, listOrders, makeInput, Order, Page, PageInput } from "./zodApp.mjs"

const refuse = (code) => new ORPCError(code)

const makeRouter = ({ compile = true }) => {
  const prepare = compile ? compiled : (schema) => schema
  // The sign-in check is in the handler, which is cheaper than a middleware.
  const procedure = (input, output, handle) =>
    os
      .input(prepare(input))
      .output(prepare(output))
      .handler(({ context: { user }, input }) => {
        if (!user) throw refuse("UNAUTHORIZED")
        return handle(user, input, refuse)
      })
  return { getOrder: procedure(makeInput(), Order, getOrder), listOrders: procedure(PageInput, Page, listOrders) }
}

// Made once for each procedure: `call` and a router client make one on every use.
export const makeCaller = (user, settings) =>
  Object.fromEntries(
    Object.entries(makeRouter(settings)).map(([name, it]) => [name, createProcedureClient(it, { context: { user } })])
  )

export const statusOf = (error) => error.status

export const serve = async (settings) => {
  const handler = new RPCHandler(makeRouter(settings))
  const server = createServer((request, response) =>
    handler.handle(request, response, { context: { user: userOfToken.get(request.headers.authorization) } })
  )
  await once(server.listen(0, "127.0.0.1"), "listening")
  return { port: server.address().port, path: "/getOrder", wrap: (json) => ({ json }), unwrap: ({ json }) => json }
}
