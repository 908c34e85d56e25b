import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  type CallContext,
  type CurrentPrincipal,
  type NotFound,
  type NotPermitted,
  Paging,
  Permission,
  type Principal,
  SelectorSpec,
  type ServiceValidationError,
  SpecRegistry
} from "effect-spec-agents"

// The browser imports this file for its typed client, so it needs nothing but the kernel.

const optionalText = Schema.optionalKey(Schema.String)

const Feature = Schema.Literals([
  "runs",
  "approvals",
  "memory",
  "spend",
  "tenant_spend",
  "audit",
  "own_audit",
  "oversight",
  "workflow_oversight",
  "notifications",
  "specs",
  "routines"
])
export type Feature = typeof Feature.Type

const Overview = Schema.Struct({
  title: Schema.String,
  user: Schema.Struct({ id: Schema.String, tenantId: optionalText }),
  agents: Schema.Array(Schema.Struct({ name: Schema.String, prompts: Schema.Array(Schema.String) })),
  features: Schema.Array(Feature).annotate({ description: "What the app serves, and you may use." }),
  schedulable: Schema.Struct({
    agents: Schema.Array(Schema.String),
    workflows: Schema.Array(Schema.Struct({ name: Schema.String, inputSchema: Schema.JsonObject }))
  }).annotate({ description: "What a routine may start." })
})
export type Overview = typeof Overview.Type

const Operation = Schema.Struct({
  name: Schema.String,
  path: Schema.String.annotate({ description: "Where to POST its arguments." }),
  kind: Schema.Literals(["service", "one", "list"]),
  description: Schema.String,
  summary: optionalText,
  category: optionalText,
  destructive: Schema.Boolean,
  permissions: Schema.String.annotate({ description: "Who may call it, as a sentence." }),
  approval: Schema.optionalKey(Schema.String.annotate({ description: "Who must approve it, as a sentence." })),
  preconditions: Schema.Array(Schema.String),
  inputSchema: Schema.JsonObject
})
export type Operation = typeof Operation.Type

const ApprovalForm = Schema.Struct({
  mayDecide: Schema.Boolean,
  fixed: Schema.Array(Schema.String).annotate({ description: "The arguments that an approver cannot change." }),
  description: optionalText,
  inputSchema: Schema.optionalKey(Schema.JsonObject)
})
export type ApprovalForm = typeof ApprovalForm.Type

const watched = { ownerId: optionalText, id: optionalText }

/** What the catalog's specs know of the app. `ConsoleApp.layer` provides it. */
export class Catalog extends Context.Service<
  Catalog,
  {
    readonly overview: (principal: Principal) => Effect.Effect<Overview, never, CurrentPrincipal | CallContext>
    readonly operations: (principal: Principal) => Effect.Effect<ReadonlyArray<Operation>>
    readonly agentView: (
      principal: Principal,
      name: string,
      output: Schema.JsonObject
    ) => Effect.Effect<Schema.JsonObject, NotFound | ServiceValidationError>
    readonly approvalForm: (principal: Principal, id: string) => Effect.Effect<ApprovalForm, NotFound>
    readonly revision: (
      conversation: Schema.Struct.Type<typeof watched>
    ) => Effect.Effect<string, NotFound | NotPermitted, CurrentPrincipal | CallContext>
  }
>()("effect-spec-agents/Catalog") {}

/** `GET /console/catalog/overview` */
export class GetOverview extends SelectorSpec<GetOverview>()("get_overview", {
  kind: "one",
  description: "Who you are signed in as, what you may use, and the agents with their suggested prompts.",
  route: { method: "GET", path: "/overview" },
  presenter: Overview
})
  .selector((_, { principal }) => Catalog.use(({ overview }) => overview(principal)))
  .permissions(Permission.SignedIn) {}

/** `GET /console/catalog/operations` */
export class ListOperations extends SelectorSpec<ListOperations>()("list_operations", {
  kind: "list",
  description: "The specs that you are served, with their permissions in words.",
  route: { method: "GET", path: "/operations" },
  presenter: Operation
})
  .selector((_, { principal }) =>
    Effect.map(
      Catalog.use(({ operations }) => operations(principal)),
      (all) => Paging.fromArray(all)
    )
  )
  .permissions(Permission.SignedIn) {}

/** `POST /console/catalog/operations/:name/agent-view` */
export class GetAgentView extends SelectorSpec<GetAgentView>()("get_agent_view", {
  kind: "one",
  description: "An output that a spec gave you, as an agent would see it. The spec is not called.",
  route: { method: "POST", path: "/operations/:name/agent-view" },
  reads: { name: Schema.String, output: Schema.JsonObject },
  presenter: Schema.Struct({ output: Schema.JsonObject })
})
  .selector(({ name, output }, { principal }) =>
    Effect.map(
      Catalog.use(({ agentView }) => agentView(principal, name, output)),
      (output) => ({ output })
    )
  )
  .permissions(Permission.SignedIn) {}

/** `GET /console/catalog/approvals/:id/form` */
export class GetApprovalForm extends SelectorSpec<GetApprovalForm>()("get_approval_form", {
  kind: "one",
  description: "Whether you may decide an approval, and the schema of the arguments that you may change.",
  route: { method: "GET", path: "/approvals/:id/form" },
  reads: { id: Schema.String },
  presenter: ApprovalForm
})
  .selector(({ id }, { principal }) => Catalog.use(({ approvalForm }) => approvalForm(principal, id)))
  .permissions(Permission.SignedIn) {}

/** `GET /console/catalog/revision` */
export class GetRevision extends SelectorSpec<GetRevision>()("get_revision", {
  kind: "one",
  description: "For overseers: a digest that changes when a conversation does or, if none is named, when any is used.",
  route: { method: "GET", path: "/revision" },
  reads: watched,
  presenter: Schema.Struct({ revision: Schema.String })
})
  .selector((conversation) =>
    Effect.map(
      Catalog.use(({ revision }) => revision(conversation)),
      (revision) => ({ revision })
    )
  )
  .permissions(Permission.SignedIn) {}

/** For `SpecsClient.make`, with a `baseUrl` that ends in `/console/catalog`. */
export const registry: SpecRegistry<
  typeof GetOverview | typeof ListOperations | typeof GetAgentView | typeof GetApprovalForm | typeof GetRevision
> = SpecRegistry.make(GetOverview, ListOperations, GetAgentView, GetApprovalForm, GetRevision)
