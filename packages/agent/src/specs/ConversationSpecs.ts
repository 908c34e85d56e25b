import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Permission, Presenter, SelectorSpec, ServiceSpec } from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { MessageOut } from "./messageOut.ts"
import { orInternal, pages } from "./storeSpecs.ts"
import type { OverseenRun } from "../records/OversightRepository.ts"
import { Conversation } from "../records/Records.ts"
import { Run } from "../Run.ts"

// The store scopes every query to the principal, so being signed in is all that these ask.

const ConversationOut = Presenter.make(
  Schema.Struct({
    ...Struct.pick(Conversation.fields, ["id", "agent", "metadata"]),
    createdAt: Schema.Date,
    updatedAt: Schema.Date
  }),
  (conversation: Conversation) => ({
    ...conversation,
    createdAt: new Date(conversation.createdAt),
    updatedAt: new Date(conversation.updatedAt)
  })
)

export class ListConversations extends SelectorSpec<ListConversations>()("list_conversations", {
  kind: "list",
  paging: "optional-count",
  description: "Your conversations, most recently used first.",
  presenter: ConversationOut
})
  .selector(() => pages(AgentStore.use(({ conversations }) => conversations.list)))
  .permissions(Permission.SignedIn) {}

export class ListMessages extends SelectorSpec<ListMessages>()("list_messages", {
  kind: "list",
  description: "The messages of one of your conversations, in order.",
  reads: { id: Schema.String },
  presenter: MessageOut
})
  .selector(({ id }) => pages(AgentStore.use(({ conversations }) => conversations.messages(id))))
  .permissions(Permission.SignedIn) {}

const RunOut = Presenter.make(
  Schema.Struct({ runId: Schema.String, ...Struct.pick(Run.fields, ["status", "error"]) }),
  Effect.fnUntraced(function* ({ id: runId, status }: OverseenRun) {
    const { runs } = yield* AgentStore
    const error = status === "failed" ? (yield* orInternal(runs.get(runId))).error : undefined
    return { runId, status, ...(error && { error }) }
  })
)

export class ListConversationRuns extends SelectorSpec<ListConversationRuns>()("list_conversation_runs", {
  kind: "list",
  description: "How each run of one of your conversations stands, newest first.",
  reads: { id: Schema.String },
  presenter: RunOut
})
  .selector(({ id }, { principal }) =>
    pages(
      AgentStore.use(({ conversations, oversight }) =>
        Effect.andThen(conversations.get(id), oversight.runs({ ownerId: principal.id, conversationId: id }))
      )
    )
  )
  .permissions(Permission.SignedIn) {}

export class DeleteConversation extends ServiceSpec<DeleteConversation>()("delete_conversation", {
  description: "Delete one of your conversations, with its runs, approvals and the attachments that no other has.",
  reads: { id: Schema.String },
  presenter: Schema.Struct({ id: Schema.String }),
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    Effect.as(orInternal(AgentStore.use(({ conversations }) => conversations.remove(args.id))), args)
  ) {}
