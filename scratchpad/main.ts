// A place to try things: `npm run scratch`. Git ignores every other file in this folder.
import { Effect, Schema } from "effect"
import { SelectorSpec, specInputSchema, Unrestricted } from "effect-spec-agents"

class Greet extends SelectorSpec<Greet>()("greet", {
  kind: "one",
  description: "Greet someone.",
  reads: { name: Schema.String },
  presenter: Schema.Struct({ greeting: Schema.String })
})
  .selector(({ name }) => ({ greeting: `Hello, ${name}.` }))
  .permissions(Unrestricted) {}

console.log(specInputSchema(Greet))
console.log(await Effect.runPromise(Effect.provide(Greet.dispatch({ name: "world" }), Greet.layer)))
