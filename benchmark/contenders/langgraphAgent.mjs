import { randomUUID } from "node:crypto"
import { SystemMessage } from "@langchain/core/messages"
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph"
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt"
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres"
import pg from "pg"
import { instructions, prompt } from "../work/orders.mjs"
import { makeTools, ScriptedChatModel } from "./langchainParts.mjs"
import { CompiledOrder, readOrder, refusalOf } from "./zodApp.mjs"

// Named, so that each is prepared once for a connection.
const lock = { name: "lock", text: "select * from orders where id = $1 for update" }
const update = { name: "update", text: `update orders set "internalNote" = $2 where id = $1 returning *` }

const writeOrder = async (pool, user, { id, note }) => {
  const client = await pool.connect()
  try {
    await client.query("begin")
    const refusal = refusalOf(user, (await client.query(lock, [id])).rows[0])
    const result = refusal ?? CompiledOrder.parse((await client.query(update, [id, note])).rows[0])
    await client.query("commit")
    return result
  } finally {
    client.release()
  }
}

// A bare graph of two nodes, which does less than `createAgent`.
export const makeAgent = async (script, { tools: count, rounds, url, writing, durability }) => {
  const pool = new pg.Pool({ connectionString: url, max: 10 })
  const checkpointer = new PostgresSaver(pool)
  await checkpointer.setup()

  let caller, configurable
  const tools = makeTools(count, (input, index) =>
    index < writing ? writeOrder(pool, caller, input) : readOrder(caller, input)
  )
  const model = new ScriptedChatModel(script).bindTools(tools)
  const system = new SystemMessage(instructions)
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke([system, ...messages])] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile({ checkpointer })

  return {
    run: async (user) => {
      caller = user
      configurable = { thread_id: randomUUID() }
      const options = { configurable, durability, recursionLimit: 2 * rounds + 5 }
      return (await graph.invoke({ messages: [{ role: "user", content: prompt }] }, options)).messages.at(-1).content
    },
    storedMessages: async () => (await graph.getState({ configurable })).values.messages.length
  }
}
