import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { SelectorSpec, ServiceSpec, SpecRegistry, Unrestricted } from "effect-spec-agents"
import { description } from "./fixtures.ts"

const reads = { id: Schema.Int, key: Schema.String, tags: Schema.Array(Schema.String), owner: Schema.String }
const write = (name, method, path) =>
  ServiceSpec()(name, {
    description,
    reads,
    serverArguments: { bound: { owner: () => "ann" } },
    route: { method, path }
  })
    .permissions(Unrestricted)
    .service(() => Effect.void)

it.each([
  ["GET", "/orders", "a service's route cannot be GET"],
  ["post", "/orders", "use one of POST"],
  ["POST", undefined, "a route is an object"],
  ...["orders", "/orders/", "/orders/{id}", "/orders/*", "/orders/:id?", "/a/../b"].map((path) => [
    "POST",
    path,
    'write it as "/orders/:id"'
  ]),
  ["POST", "/specs/b", "the API's own"],
  ["POST", "/orders/:id/:id", ":id twice"],
  ["POST", "/orders/:orderId", ":orderId, which is no argument"],
  ["POST", "/orders/:owner", ":owner, which is no argument that a caller gives"],
  ["POST", "/orders/:tags", "an array or an object"]
])("the route %s %s is refused when the spec is built", (method, path, cure) => {
  expect(() => write("a", method, path)).toThrow(cure)
})

it("a selector's route cannot claim to write", () => {
  const options = { kind: "one", description, presenter: Schema.Struct({}), route: { method: "DELETE", path: "/a" } }
  expect(() =>
    SelectorSpec()("a", options)
      .selector(() => ({}))
      .permissions(Unrestricted)
  ).toThrow("use one of GET, POST")
})

it("routes that clash are refused when the registry is built", () => {
  const beside = (method, path) => () =>
    SpecRegistry.make(write("a", "PUT", "/orders/:id")).merge(SpecRegistry.make(write("b", method, path)))
  expect(beside("PUT", "/Orders/:key")).toThrow("b: PUT /Orders/:key clashes with PUT /orders/:id of a; change one.")
  expect(beside("DELETE", "/orders/:key")).toThrow("spell both paths alike")
  expect(beside("DELETE", "/orders/:id")).not.toThrow()
  expect(beside("PUT", "/orders/latest")).not.toThrow()
})
