import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ToolDefinition } from "effect-spec-agents/tools"
import { AgentStore } from "./AgentStore.ts"
import type { ApproverRight } from "./Repositories.ts"

/** An agent, as far as deciding its approvals goes. */
export interface ApprovableAgent<R> {
  readonly name: string
  readonly tools: ReadonlyArray<ToolDefinition<R>>
}

type Approvable<R> = Pick<ToolDefinition<R>, "name" | "mayApprove" | "revise">

/** What the approval specs know of the app: who may decide a tool's calls, and how to read changed arguments. */
export class Approvers extends Context.Service<
  Approvers,
  {
    /** The tools whose `approval.by` the current principal passes. */
    readonly rights: Effect.Effect<ReadonlyArray<ApproverRight>>
    readonly mayApprove: (right: ApproverRight) => Effect.Effect<boolean>
    readonly revise: (right: ApproverRight) => ToolDefinition["revise"] | undefined
  }
>()("effect-spec-agents/Approvers") {
  /** For the tools of these agents, and for the specs that are mounted on the store. */
  static layer<R = never>(agents: ReadonlyArray<ApprovableAgent<R>>): Layer.Layer<Approvers, never, R | AgentStore> {
    const ofAgents = agents.flatMap(({ name: agent, tools }) =>
      tools.flatMap(({ name, mayApprove }) => (mayApprove ? [{ agent, tool: name }] : []))
    )

    return Layer.effect(
      Approvers,
      Effect.zipWith(Effect.context<R>(), AgentStore, (services, { served }) => {
        // Mounts may be built after this Layer, so they are looked up on each call.
        const toolOf = ({ agent, tool }: ApproverRight): Approvable<R> | undefined =>
          (agent === undefined ? [...served] : agents.find(({ name }) => name === agent)?.tools)?.find(
            ({ name }) => name === tool
          )
        const ofMounts = () => Array.from(new Set(Array.from(served, ({ name }) => name)), (tool) => ({ tool }))
        // The call's own services go on top, so that the principal is always the caller.
        const bind = <A, E>(effect: Effect.Effect<A, E, R>) =>
          Effect.updateContext(effect, (current: Context.Context<never>) => Context.merge(services, current))
        const mayApprove = (right: ApproverRight) => bind(toolOf(right)?.mayApprove ?? Effect.succeed(false))
        return {
          rights: Effect.suspend(() => Effect.filter([...ofAgents, ...ofMounts()], mayApprove)),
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
