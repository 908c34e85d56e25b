import * as Effect from "effect/Effect"
import { Tool, ToolError } from "effect-spec-agents/tools"
import type { Capability } from "./Capability.ts"
import { handOverTool } from "./internal/conversation/transcript.ts"
import type { HandingOver } from "./internal/run/handOver.ts"
import { CurrentParentCall } from "./internal/run/lineage.ts"

export interface Options {
  /** Tells the model when to hand over. Unless set, that is when the user asks for a person or no tool can help. */
  readonly when?: string
}

/**
 * Lets an agent hand its conversation to people. It then stays silent until an overseer hands the conversation back.
 *
 * ```ts
 * Agent.make("desk", { capabilities: [SpecCapability.make(registry), HandOver.make()] })
 * ```
 */
export const make = ({ when = "the user asks for a person, or no other tool can help" }: Options = {}): Capability => {
  // The call itself changes nothing. The loop hands over once its result is stored.
  const tool = Tool.make(handOverTool, {
    description: `Hand this conversation to a member of staff, when ${when}. You get no turn after it, so tell the user in the same reply.`,
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: () =>
      Effect.flatMap(CurrentParentCall, (call) =>
        call?.session.journal.run.master
          ? Effect.fail(
              new ToolError({
                code: "not_a_chat",
                message: "No person is in this conversation. Say that one is needed."
              })
            )
          : Effect.succeed({ handedOver: true })
      )
  })
  const capability: Capability & HandingOver = { tools: [tool], handsOver: true }
  return capability
}
