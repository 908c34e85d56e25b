import type * as Layer from "effect/Layer"
import { type Agent, overseeConversations, type OversightOptions } from "effect-spec-agents/agent"
import { overseeExecutions, type Workflow, type WorkflowStore } from "effect-spec-agents/workflows"
import { specRoutes, type StoreRoutes } from "./internal/routes.ts"

export interface Options<A, W, R> extends OversightOptions<R> {
  readonly agents: ReadonlyArray<A>
  /** Without any, executions are not served. */
  readonly workflows?: ReadonlyArray<W>
}

/**
 * The routes under `/oversight`, by which overseers read their tenant's conversations, runs and executions, and step
 * in.
 *
 * ```ts
 * const Routes = OversightApi.layer({ agents: [Support], permission: IsStaff })
 * ```
 */
export const layer = <A extends Agent.Any, W extends Workflow.Any = never, R = never>({
  agents,
  workflows = [],
  ...options
}: Options<A, W, R>): NoInfer<
  Layer.Layer<
    never,
    never,
    Layer.Services<StoreRoutes<R>> | Agent.ToolNeeds<A> | ([W] extends [never] ? never : WorkflowStore)
  >
> => {
  const [specs, executions] = [overseeConversations(agents, options), overseeExecutions(workflows, options)]
  return specRoutes({
    "/oversight/conversations": specs.ListConversations,
    "/oversight/conversations/:ownerId/:id": specs.GetConversation,
    "/oversight/conversations/:ownerId/:id/messages": specs.ListMessages,
    "/oversight/conversations/:ownerId/:id/hand-over": specs.HandOver,
    "/oversight/conversations/:ownerId/:id/replies": specs.Reply,
    "/oversight/conversations/:ownerId/:id/hand-back": specs.HandBack,
    "/oversight/runs": specs.ListRuns,
    "/oversight/runs/:id": specs.GetRun,
    ...(workflows.length > 0 && {
      "/oversight/executions": executions.ListExecutions,
      "/oversight/executions/:id": executions.GetExecution
    })
  })
}
