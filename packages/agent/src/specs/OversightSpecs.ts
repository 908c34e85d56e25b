import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import {
  type CurrentPrincipal,
  type Declaration,
  DeclarationError,
  type KernelError,
  type PermissionCheck,
  Presenter,
  SelectorSpec
} from "effect-spec-agents"
import { Usage } from "effect-spec-agents/tools"
import type * as Agent from "../Agent.ts"
import { AgentStore } from "../AgentStore.ts"
import { type ApprovableAgent, withSubAgents } from "../internal/blueprint/subAgents.ts"
import { readingOf, sourcesOf } from "../internal/oversight/reading.ts"
import { costOf, overseenEvent } from "../internal/oversight/timeline.ts"
import { type OverseenConversation, OverseenRun } from "../records/OversightRepository.ts"
import { Approval, ConversationStatus, type StoredMessage } from "../records/Records.ts"
import { asOwner } from "../records/Scoped.ts"
import { Spend } from "../records/SpendRepository.ts"
import { RunStatus } from "../Run.ts"
import { RunEvent } from "../RunEvent.ts"
import { type HandOverSpecs, handOverSpecs } from "./handOverSpecs.ts"
import { MessageOut } from "./messageOut.ts"
import {
  type DeclaredBy,
  inMillis,
  orInternal,
  type Oversight,
  ownersConversation,
  pages,
  period
} from "./storeSpecs.ts"

/** Who may read other people's conversations, runs and executions, in their own tenant. */
export type OversightPermission<R> = PermissionCheck<unknown, unknown, KernelError, R>

export interface OversightOptions<R> {
  /** Who is an overseer. There is no default. */
  readonly permission: OversightPermission<R>
  /** The tools whose results they are shown, less the fields that they may not see. None unless set. */
  readonly results?: ReadonlyArray<string> | undefined
  /**
   * Whether they are shown what the provider or the code said when a run failed. That may quote the request or your
   * account with the provider, so it is off unless set.
   */
  readonly causes?: boolean | undefined
}

const ConversationOut = Presenter.make(
  Schema.Struct({
    id: Schema.String,
    ownerId: Schema.String,
    agent: Schema.String,
    status: ConversationStatus,
    createdAt: Schema.Date,
    updatedAt: Schema.Date
  }),
  (conversation: OverseenConversation) => ({
    ...conversation,
    createdAt: new Date(conversation.createdAt),
    updatedAt: new Date(conversation.updatedAt)
  })
)

const runFields = {
  ...Struct.pick(OverseenRun.fields, ["id", "conversationId", "ownerId", "agent", "status"]),
  partOf: OverseenRun.fields.master,
  createdAt: Schema.Date
}

const runOut = (run: OverseenRun) => ({
  ...run,
  ...(run.master && { partOf: run.master }),
  createdAt: new Date(run.createdAt)
})

const runDetailOut = (causes: boolean) =>
  Presenter.make(
    Schema.Struct({
      ...runFields,
      usage: Usage,
      cost: Schema.Struct({
        usd: Spend.fields.usd,
        calls: Schema.Array(Schema.Struct(Struct.pick(Spend.fields, ["step", "usd"])))
      }),
      events: Schema.Array(RunEvent),
      error: Schema.optionalKey(Schema.Struct({ code: Schema.String, cause: Schema.optionalKey(Schema.String) })),
      approvals: Schema.Array(Schema.Struct(Struct.pick(Approval.fields, ["id", "tool", "decider", "status"])))
    }),
    Effect.fnUntraced(function* (run: OverseenRun) {
      const store = yield* AgentStore
      const { runs, approvals } = store
      const [{ usage, error, cause }, asked, events, cost] = yield* orInternal(
        asOwner(
          run.ownerId,
          Effect.all([runs.get(run.id), approvals.ofRun(run.id), runs.events(run.id, 0), costOf(store, run.id)])
        )
      )
      return {
        ...runOut(run),
        usage,
        cost,
        events: events.flatMap(overseenEvent),
        ...(error && { error: { code: error.code, ...(causes && { cause: cause ?? error.message }) } }),
        approvals: asked
      }
    })
  )

const filters = { ownerId: Schema.String, agent: Schema.String, ...period }

const conversations = SelectorSpec<Oversight<"conversations">>()("oversee_conversations", {
  kind: "list",
  paging: "optional-count",
  description: "Everyone's conversations in your tenant, most recently used first.",
  filters: { ...filters, status: ConversationStatus },
  presenter: ConversationOut,
  audited: true
}).selector((filter) => pages(AgentStore.use(({ oversight }) => oversight.conversations(inMillis(filter)))))

const conversation = SelectorSpec<Oversight<"conversation">>()("oversee_conversation", {
  kind: "one",
  description: "Anyone's conversation in your tenant.",
  reads: ownersConversation,
  presenter: ConversationOut,
  audited: true
}).selector(({ ownerId, id }) =>
  orInternal(AgentStore.use(({ oversight }) => asOwner(ownerId, oversight.conversation(id))))
)

const runs = SelectorSpec<Oversight<"runs">>()("oversee_runs", {
  kind: "list",
  paging: "optional-count",
  description: "Everyone's runs in your tenant, newest first.",
  filters: { ...filters, status: RunStatus, conversationId: Schema.String },
  presenter: Presenter.make(Schema.Struct(runFields), runOut),
  audited: true
}).selector((filter) => pages(AgentStore.use(({ oversight }) => oversight.runs(inMillis(filter)))))

const run = (causes: boolean) =>
  SelectorSpec<Oversight<"run">>()("oversee_run", {
    kind: "one",
    description: "Anyone's run in your tenant, with its cost, timings and approvals.",
    reads: { id: Schema.String },
    presenter: runDetailOut(causes),
    audited: true
  }).selector(({ id }) => orInternal(AgentStore.use(({ oversight }) => oversight.run(id))))

const messages = (agents: ReadonlyArray<ApprovableAgent<never>>, results: ReadonlyArray<string>) =>
  SelectorSpec<Oversight<"messages">>()("oversee_messages", {
    kind: "list",
    description: "The messages of anyone's conversation in your tenant, in order, less what you may not see.",
    reads: ownersConversation,
    presenter: MessageOut,
    audited: true
  }).selector(
    Effect.fnUntraced(function* ({ ownerId, id }) {
      const store = yield* AgentStore
      const { oversight, conversations } = store
      const found = yield* orInternal(asOwner(ownerId, oversight.conversation(id)))
      const { count, slice } = yield* pages(asOwner(ownerId, conversations.messages(id)))
      const redacted = Effect.fnUntraced(function* (page: ReadonlyArray<StoredMessage>) {
        const read = yield* readingOf(agents, results, yield* orInternal(asOwner(ownerId, sourcesOf(store, found))))
        return page.map((stored) => ({ ...stored, ...read(stored) }))
      })
      return { count, slice: (part: Parameters<typeof slice>[0]) => Effect.flatMap(slice(part), redacted) }
    })
  )

type Built<Stage, R> = Declaration.Built<DeclaredBy<Stage>, unknown, AgentStore | R, CurrentPrincipal>

/** The specs by which overseers read and step in. Each call of one is audited. */
export interface OversightSpecs<R, ToolNeeds> extends HandOverSpecs<R> {
  readonly ListConversations: Built<typeof conversations, R>
  readonly GetConversation: Built<typeof conversation, R>
  readonly ListMessages: Built<ReturnType<typeof messages>, R | ToolNeeds>
  readonly ListRuns: Built<typeof runs, R>
  readonly GetRun: Built<ReturnType<typeof run>, R>
}

/**
 * Makes the specs by which whoever passes `permission` reads every owner's conversations and runs, in their own tenant
 * only. The tools of `agents` say which arguments are secret, and who may see which fields.
 */
export const overseeConversations = <const Agents extends ReadonlyArray<Agent.Any>, R = never>(
  agents: Agents,
  { permission, results = [], causes = false }: OversightOptions<R>
): OversightSpecs<R, Agent.ToolNeeds<Agents[number]>> => {
  // The tools' needs are in the signature, and reach them with the spec's services.
  const known = withSubAgents(agents as ReadonlyArray<Agent.Any> as ReadonlyArray<Agent.Agent>)
  const isSpec = (name: string) => known.some(({ tools }) => tools.some((tool) => tool.name === name && tool.redact))
  const stray = results.find((name) => !isSpec(name))
  if (stray !== undefined) {
    throw new DeclarationError("Oversight", `results has "${stray}", which is no spec of these agents; remove it.`)
  }
  return {
    ListConversations: conversations.permissions(permission),
    GetConversation: conversation.permissions(permission),
    ListMessages: messages(known, results).permissions(permission),
    ListRuns: runs.permissions(permission),
    GetRun: run(causes).permissions(permission),
    ...handOverSpecs(permission)
  }
}
