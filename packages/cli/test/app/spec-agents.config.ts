import { Layer } from "effect"
import { Transactor } from "effect-spec-agents"
import { Agent, AgentStore, SpecCapability } from "effect-spec-agents/agent"
import { App } from "effect-spec-agents/cli"
import { Authentication } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"
import { specs } from "./notes.js"

export default App.make({
  specs,
  agents: [Agent.make("helper", { systemPrompt: "You keep notes.", capabilities: [SpecCapability.make(specs)] })],
  layer: Layer.merge(Layer.provide(specs.layer, Transactor.layerNone), AgentStore.layerMemory),
  model: scriptedModel(({ prompt, results: [first] }) =>
    first
      ? `(scripted) ${JSON.stringify(first.result)}`
      : { calls: [{ name: "add_note", arguments: { text: prompt } }] }
  ).layer,
  authentication: Authentication.layer(({ headers }, surface) =>
    headers.authorization === `Bearer ${surface}-demo` ? { id: "me" } : null
  )
})
