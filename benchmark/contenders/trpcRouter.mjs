import { once } from "node:events"
import { initTRPC, TRPCError } from "@trpc/server"
import { createHTTPServer } from "@trpc/server/adapters/standalone"
import { getHTTPStatusCodeFromError } from "@trpc/server/http"
import { userOfToken } from "../work/orders.mjs"
import { compiled, getOrder, listOrders, makeInput, Order, Page, PageInput } from "./zodApp.mjs"

const t = initTRPC.create({ isDev: false })
const refuse = (code) => new TRPCError({ code })

// Given a schema, tRPC calls `parseAsync`. Given a function, it reaches the compiled parser.
const parserOf = (schema) => {
  const fast = compiled(schema)
  return (value) => fast.parse(value)
}

// The sign-in check is in the resolver, which is cheaper than a middleware. A mutation is what takes a POST.
const procedure = (input, output, handle) =>
  t.procedure
    .input(parserOf(input))
    .output(parserOf(output))
    .mutation(({ ctx: { user }, input }) => {
      if (!user) throw refuse("UNAUTHORIZED")
      return handle(user, input, refuse)
    })

const router = t.router({
  getOrder: procedure(makeInput(), Order, getOrder),
  listOrders: procedure(PageInput, Page, listOrders)
})

export const makeCaller = (user) => {
  const { getOrder, listOrders } = t.createCallerFactory(router)({ user })
  return { getOrder, listOrders }
}

export const statusOf = getHTTPStatusCodeFromError

export const serve = async () => {
  const createContext = ({ req }) => ({ user: userOfToken.get(req.headers.authorization) })
  const server = createHTTPServer({ router, createContext })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return { port: server.address().port, path: "/getOrder", unwrap: ({ result }) => result.data }
}
