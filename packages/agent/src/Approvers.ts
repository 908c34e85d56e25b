import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ToolDefinition } from "effect-spec-agents/tools"
import type { ApproverRight } from "./Repositories.ts"

/** An agent, as far as deciding its approvals goes. */
export interface ApprovableAgent<R> {
  readonly name: string
  readonly tools: ReadonlyArray<ToolDefinition<R>>
}

/** What the approval specs know of the app's agents: who may decide a tool's calls, and how to read changed arguments. */
export class Approvers extends Context.Service<
  Approvers,
  {
    /** The tools whose `approval.by` the current principal passes. */
    readonly rights: Effect.Effect<ReadonlyArray<ApproverRight>>
    readonly mayApprove: (right: ApproverRight) => Effect.Effect<boolean>
    readonly revise: (right: ApproverRight) => ToolDefinition["revise"] | undefined
  }
>()("effect-spec-agents/Approvers") {
  static layer<R>(agents: ReadonlyArray<ApprovableAgent<R>>): Layer.Layer<Approvers, never, R> {
    const toolOf = ({ agent, tool }: ApproverRight) =>
      agents.find(({ name }) => name === agent)?.tools.find(({ name }) => name === tool)
    const all = agents.flatMap(({ name: agent, tools }) =>
      tools.flatMap(({ name, mayApprove }) => (mayApprove ? [{ agent, tool: name }] : []))
    )

    return Layer.effect(
      Approvers,
      Effect.map(Effect.context<R>(), (services) => {
        // The call's own services go on top, so that the principal is always the caller.
        const bind = <A, E>(effect: Effect.Effect<A, E, R>) =>
          Effect.updateContext(effect, (current: Context.Context<never>) => Context.merge(services, current))
        const mayApprove = (right: ApproverRight) => bind(toolOf(right)?.mayApprove ?? Effect.succeed(false))
        return {
          rights: Effect.filter(all, mayApprove),
          mayApprove,
          revise: (right) => {
            const tool = toolOf(right)
            return tool && ((...args) => bind(tool.revise(...args)))
          }
        }
      })
    )
  }
}
