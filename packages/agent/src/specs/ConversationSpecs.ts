import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Permission, Presenter, SelectorSpec, ServiceSpec } from "effect-spec-agents"
import { AgentStore } from "../AgentStore.ts"
import { MessageOut } from "./messageOut.ts"
import { orInternal, pages } from "./storeSpecs.ts"
import { Conversation } from "../records/Records.ts"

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
