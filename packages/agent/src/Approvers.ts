import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Change } from "#kernel"
import type { ToolDefinition } from "effect-spec-agents/tools"
import { AgentStore } from "./AgentStore.ts"
import type { Reviser } from "./internal/approval/approvals.ts"
import { checkEdit } from "./internal/approval/edits.ts"
import { noChange } from "./internal/approval/previews.ts"
import { type ApprovableAgent, reviserIn, withSubAgents } from "./internal/blueprint/subAgents.ts"
import { PrincipalResolver } from "./PrincipalResolver.ts"
import type { Approval } from "./records/Records.ts"
import type { ApproverRight } from "./records/Repositories.ts"

export type { ApprovableAgent }

type Approvable<R> = Pick<ToolDefinition<R>, "name" | "mayApprove" | "unseal"> & Reviser<R>

/**
 * What the approval specs know of the app: who may decide a tool's calls, and how to read changed arguments.
 *
 * ```ts
 * const InboxLive = SpecRegistry.make(ListApprovals, DecideApproval).layer.pipe(Layer.provide(Approvers.layer([Support])))
 * ```
 */
export class Approvers extends Context.Service<
  Approvers,
  {
    /** The tools whose `approval.by` the current principal passes. */
    readonly rights: Effect.Effect<ReadonlyArray<ApproverRight>>
    readonly mayApprove: (right: ApproverRight) => Effect.Effect<boolean>
    readonly reviser: (right: ApproverRight) => Reviser | undefined
    /** Refuses changed arguments that the approval's call would be refused with. */
    readonly checkEdit: (approval: Approval, edited: Schema.JsonObject) => ReturnType<typeof checkEdit>
    /** A tool's sealed change, as the current principal may see it. */
    readonly unseal: (right: ApproverRight, sealed: Change) => Effect.Effect<Change>
  }
>()("effect-spec-agents/Approvers") {
  /** For the tools of these agents and their sub-agents, and for the specs that are mounted on the store. */
  static layer<R = never>(given: ReadonlyArray<ApprovableAgent<R>>): Layer.Layer<Approvers, never, R | AgentStore> {
    const agents = withSubAgents(given)
    const ofAgents = agents.flatMap(({ name: agent, tools }) =>
      tools.flatMap(({ name, mayApprove }) => (mayApprove ? [{ agent, tool: name }] : []))
    )

    return Layer.effect(
      Approvers,
      Effect.zipWith(Effect.context<R>(), AgentStore, (services, { served }) => {
        // Mounts may be built after this Layer, so they are looked up on each call.
        const toolsOf = ({ agent, tool }: ApproverRight): ReadonlyArray<Approvable<R>> =>
          agent === undefined
            ? [...served].filter(({ name }) => name === tool).slice(0, 1)
            : agents.flatMap(({ name, tools }) => (name === agent ? tools.filter(({ name }) => name === tool) : []))
        const ofMounts = () => Array.from(new Set(Array.from(served, ({ name }) => name)), (tool) => ({ tool }))
        // The call's own services go on top, so that the principal is always the caller.
        const bind = <A, E>(effect: Effect.Effect<A, E, R>) =>
          Effect.updateContext(effect, (current: Context.Context<never>) => Context.merge(services, current))
        // An approval names only its agent and tool. Should two share both, its decider must pass for either.
        const mayApprove = (right: ApproverRight) =>
          Effect.map(
            Effect.forEach(toolsOf(right), (tool) => bind(tool.mayApprove ?? Effect.succeed(false))),
            (verdicts) => verdicts.length > 0 && verdicts.every(Boolean)
          )
        const reviser = (right: ApproverRight): Reviser | undefined => {
          const tool = right.agent === undefined ? toolsOf(right)[0] : reviserIn(agents, right)
          if (!tool) return undefined
          const { revise, objection } = tool
          return {
            ...tool,
            revise: (...args) => bind(revise(...args)),
            objection: objection && ((...args) => bind(objection(...args)))
          }
        }
        return {
          rights: Effect.suspend(() => Effect.filter([...ofAgents, ...ofMounts()], mayApprove)),
          mayApprove,
          unseal: (right, sealed) => bind(toolsOf(right)[0]?.unseal?.(sealed) ?? Effect.succeed(noChange)),
          reviser,
          checkEdit: (approval, edited) =>
            checkEdit(approval, edited, reviser(approval), Context.getOrUndefined(services, PrincipalResolver))
        }
      })
    )
  }
}
