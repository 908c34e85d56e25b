import { Effect, Layer, Logger, Schema } from "effect"
import { Permission, SelectorSpec, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/app"
import { Authentication } from "effect-spec-agents/http"
import { type Script, scriptedModel } from "effect-spec-agents/testing"

export const [ada, bob] = [{ id: "ada" }, { id: "bob" }]

const takingNotes: Script = ({ prompt, results }) =>
  results.length > 0 ? { text: ["Not", "ed."] } : { calls: [{ name: "add_note", arguments: { text: prompt } }] }

/** A new copy of a small app, as a module that is loaded again gives. */
export const makeNotes = ({ script = takingNotes, beside = Layer.empty, label = "first" } = {}) => {
  const notes: Array<string> = []

  class Whoami extends SelectorSpec<Whoami>()("whoami", {
    kind: "one",
    description: "The caller.",
    presenter: Schema.Struct({ id: Schema.String, label: Schema.String })
  })
    .selector((_, { principal }) => ({ id: principal.id, label }))
    .permissions(Permission.SignedIn) {}

  class AddNote extends ServiceSpec<AddNote>()("add_note", {
    description: "Write a note.",
    reads: { text: Schema.NullOr(Schema.String), rank: Schema.optionalKey(Schema.NullOr(Schema.Finite)) },
    presenter: Schema.Struct({ count: Schema.Int })
  })
    .permissions(Permission.SignedIn)
    .service(({ args }) => Effect.sync(() => ({ count: notes.push(String(args.text)) }))) {}

  const specs = SpecRegistry.make(Whoami, AddNote)
  const Helper = Agent.make("helper", { capabilities: [SpecCapability.make(specs)] })
  const app = App.make({
    specs,
    agents: [Helper],
    layer: Layer.mergeAll(
      Layer.provide(specs.layer, Transactor.layerNone),
      AgentStore.layerMemory,
      Logger.layer([]),
      beside
    ),
    model: scriptedModel(script).layer,
    authentication: Authentication.layer(({ cookies }) => (cookies.user ? { id: cookies.user } : undefined))
  })
  return { app, notes, Whoami, AddNote, Helper }
}
