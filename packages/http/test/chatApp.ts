import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
  validateUIMessages
} from "ai"
import { Effect, Layer, Schema } from "effect"
import { Permission, Progress, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { Agent, AgentStore, AgentTool, SpecCapability } from "effect-spec-agents/agent"
import { AgUiApi, AttachmentsApi, ChatApi, RunsApi } from "effect-spec-agents/http"
import { scriptedModel } from "effect-spec-agents/testing"
import { expect, vi } from "vitest"
import { bearer, serve, tokenOf } from "./app.ts"

export const route = "/agents/desk/chat"

/** The SDK's own client, with its state in plain fields where `useChat` has React's. */
class Chat extends AbstractChat<UIMessage> {
  constructor({ messages = [], ...init }) {
    const state = {
      status: "ready",
      error: undefined,
      messages,
      pushMessage: (message) => void (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => void (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => void (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: (value) => structuredClone(value)
    }
    super({ ...init, state } as never)
  }
}

const outline = ({ type, text, state }) => (text === undefined ? [type, state].join(" ").trim() : `${type}: ${text}`)

const clientOf = (url: string, headers, { id, transport = {}, ...init }) => {
  const posts = []
  const client = new Chat({
    id,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    transport: new DefaultChatTransport({
      api: url + route,
      headers,
      fetch: (input, request) => (request.body && posts.push(request.body), fetch(input, request)),
      ...transport
    }),
    ...init
  })
  const parts = () => client.messages.flatMap((message) => message.parts)
  const asked = () => parts().filter(({ state }) => state === "approval-requested")
  return {
    client,
    posts,
    parts,
    asked,
    say: (text: string, more = {}) => client.sendMessage({ text, ...more }),
    /** Answers the open approvals in order, and waits for the request that the SDK then sends by itself. */
    answer: async (...answers) => {
      const before = posts.length
      for (const [at, { approval }] of asked().entries())
        await client.addToolApprovalResponse({ id: approval.id, ...answers[at] })
      await vi.waitUntil(() => posts.length > before && ["ready", "error"].includes(client.status), {
        timeout: 20_000,
        interval: 5
      })
      expect(client.error).toBeUndefined()
      await validateUIMessages({ messages: client.messages })
    },
    shown: () =>
      parts()
        .filter(({ type }) => type !== "step-start")
        .map(outline)
  }
}

/** Transactions on a list. */
const undoing = (list: Array<number>) =>
  Layer.succeed(Transactor, {
    connection: {},
    transact: (work) =>
      Effect.suspend(() => {
        const { length } = list
        return Effect.onError(work, () => Effect.sync(() => list.splice(length)))
      })
  })

/** An agent on a scripted model. The owner approves `pay` and `charge`, staff `refund`, and nobody `note`. */
export const desk =
  (script, { isNested = false, store = AgentStore.layerMemory, mount = (routes) => routes, ...settings } = {}) =>
  () => {
    const writes = []
    const write = ({ args }) =>
      Progress.use((report) => Effect.as(report({ progress: writes.push(args.amount) }), args))
    const amount = { amount: Schema.Int }
    const declaration = { description: "Moves money.", reads: amount, presenter: Schema.Struct(amount) }
    const specs = SpecRegistry.make(
      ServiceSpec()("pay", { ...declaration, confirm: "Pay this?" })
        .permissions(Permission.SignedIn)
        .service(write),
      ServiceSpec()("charge", declaration)
        .instance(() => ({ amount: writes.reduce((sum, amount) => sum + amount, 0) }))
        .permissions(Permission.SignedIn)
        .preview()
        .service(({ args, instance }) =>
          Effect.sync(() => (writes.push(args.amount), { amount: instance.amount + args.amount }))
        ),
      ServiceSpec()("note", declaration).permissions(Permission.SignedIn).service(write),
      ServiceSpec()("refund", declaration)
        .permissions(Permission.SignedIn)
        .approval({ by: Permission.make(({ principal }) => principal.role === "staff") })
        .service(write)
    )
    const model = scriptedModel(script)
    const own = { capabilities: [SpecCapability.make(specs)], exempt: ["note"], retry: { baseDelay: 1 }, ...settings }
    const above = (name, agent) => Agent.make(name, { tools: [AgentTool.make(agent, { description: "Asks." })] })
    const agents = [isNested ? above("desk", above("office", Agent.make("till", own))) : Agent.make("desk", own)]
    const routes = Layer.mergeAll(
      ChatApi.layer(agents),
      AgUiApi.layer(agents),
      RunsApi.layer(agents),
      AttachmentsApi.layer
    ).pipe(mount, Layer.provide([store, bearer, model.layer, Layer.provide(specs.layer, undoing(writes))]))
    return Effect.map(serve(routes), (server) => {
      const chat = async (sub = "ada", { id = "chat", claims = {}, ...init } = {}) =>
        clientOf(server.url, { authorization: `Bearer ${await tokenOf(sub, claims)}` }, { id, ...init })
      /** A page that opens with the stored history. */
      const reload = async (sub = "ada") => {
        const { messages } = (await server.as(sub).get(`${route}/chat/messages`)).body
        return chat(sub, { messages: await validateUIMessages({ messages }) })
      }
      return { ...server, chat, reload, staff: server.as("sam", { role: "staff" }), writes, requests: model.requests }
    })
  }

export const call = (name: string, amount = 5) => ({ name, arguments: { amount } })
