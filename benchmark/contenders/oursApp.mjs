import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as References from "effect/References"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { Permission, Principal, SelectorSpec } from "effect-spec-agents"
import { description, orders } from "../work/orders.mjs"

/** New schemas on each call, as an app's tools each have their own. */
export const makeReads = () => ({
  id: Schema.Int,
  note: Schema.String.check(Schema.isMaxLength(200)),
  priority: Schema.Literals(["low", "normal", "high"]),
  notify: Schema.Boolean,
  address: Schema.Struct({ street: Schema.String, city: Schema.String, postcode: Schema.String }),
  tags: Schema.Array(Schema.String)
})

export const presenter = Schema.Struct({
  id: Schema.Int,
  title: Schema.String,
  status: Schema.Literals(["open", "shipped", "cancelled"]),
  cents: Schema.Int,
  currency: Schema.String,
  quantity: Schema.Int,
  gift: Schema.Boolean
})

// A spec refuses a caller who has not signed in by itself.
export const IsOwner = Permission.row(({ principal, instance }) => instance.ownerId === principal.id)

export const readSpec = (name) =>
  SelectorSpec()(name, { kind: "one", description, reads: makeReads(), presenter })
    .selector(({ id }) => orders.get(id))
    .permissions(IsOwner)

const untraced = Layer.succeed(References.TracerEnabled, false)

/** Builds a Layer for the life of the process, with tracing off. */
export const build = (layer) =>
  Effect.runPromise(Layer.buildWithScope(Layer.provideMerge(layer, untraced), Scope.makeUnsafe()))

/** Gives `as(user)(effect)`. Each call starts a fiber and gives a promise, as each call of a peer gives one. */
export const runnerOf = async (layer, layerOfUser = Principal.layer) => {
  const app = await build(layer)
  const runners = new Map()
  return (user = { id: "" }) => {
    if (!runners.has(user.id)) {
      const caller = Effect.runSync(Effect.scoped(Layer.build(layerOfUser(user))))
      runners.set(user.id, Effect.runPromiseWith(Context.merge(app, caller)))
    }
    return runners.get(user.id)
  }
}
