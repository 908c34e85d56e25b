import { ModelName, ProviderName } from "effect/ai/Model"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SqlClient } from "effect/sql/SqlClient"
import * as Stream from "effect/Stream"
import { dispatch, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, ListMessages, SpecCapability } from "effect-spec-agents/agent"
import { Store } from "effect-spec-agents/store"
import { layerPrincipal, scriptedModel } from "effect-spec-agents/testing"
import { description, instructions, owner, prompt, toolNames } from "../work/orders.mjs"
import { IsOwner, makeReads, presenter, readSpec, runnerOf } from "./oursApp.mjs"

const firstRow = (query) => Effect.map(SqlClient.use(query), ([row]) => row)

const writeSpec = (name) =>
  ServiceSpec()(name, { description, reads: makeReads(), presenter, destructive: false })
    .instance(({ id }) => firstRow((sql) => sql`select * from orders where id = ${id} for update`))
    .permissions(IsOwner)
    .service(({ args }) =>
      firstRow((sql) => sql`update orders set "internalNote" = ${args.note} where id = ${args.id} returning *`)
    )

const usage = { inputTokens: 2000, outputTokens: 50 }
const listedName = Layer.merge(Layer.succeed(ProviderName, "anthropic"), Layer.succeed(ModelName, "claude-sonnet-4-5"))

/** If `priced`, it reports tokens under a name that the catalog of prices has. */
const modelOf = (script, priced) => {
  const { layer } = scriptedModel(
    ({ tools, results, messages }) => {
      const look = () => ({ tools: tools.length, result: results[0]?.result, messages: messages.length })
      const { id, name, input, deltas } = script.reply(look)
      const reply = deltas ? { text: deltas } : { calls: [{ id, name, arguments: input }] }
      if (priced) reply.usage = usage
      return reply
    },
    { keep: 0 }
  )
  return priced ? Layer.merge(layer, listedName) : layer
}

export const makeAgent = async (script, { tools, rounds, url, writing = 0, priced }) => {
  const names = toolNames(tools)
  const specs = SpecRegistry.make(...names.map((name, index) => (index < writing ? writeSpec : readSpec)(name)))
  const settings = {
    systemPrompt: instructions,
    capabilities: [SpecCapability.make(specs)],
    maxToolIterations: rounds,
    // The peers show the model every tool. Past 128, ours would show it a search.
    ...(tools > 128 && { toolSearch: { above: tools } })
  }
  const agent = Agent.make("support", settings)
  const summarizer = Agent.make("support", { ...settings, compaction: { aboveTokens: 1 } })
  const store = url ? Store.layerPostgres({ url }) : Layer.merge(AgentStore.layerMemory, Transactor.layerNone)
  const as = await runnerOf(
    Layer.provideMerge(Layer.mergeAll(specs.layer, ListMessages.layer, modelOf(script, priced)), store),
    layerPrincipal
  )

  let last
  const converse = (user, id) => as(user)((id ? agent.withConversation(id) : agent).handle(prompt))
  return {
    converse,
    summarize: (id) => as(owner)(summarizer.withConversation(id).handle(prompt)),
    run: async (user) => (last = await converse(user)).text,
    stream: (user, receive) =>
      as(user)(
        Stream.runForEach(agent.stream(prompt), (event) =>
          Effect.sync(() => event.type === "text_delta" && receive(event.delta))
        )
      ),
    storedMessages: async () => (await as(owner)(dispatch(ListMessages, { id: last.conversationId }))).items.length
  }
}
