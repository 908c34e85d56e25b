import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Tool } from "effect-spec-agents/tools"
import { IsCharged } from "#tools"
import { throughCapabilities } from "../call/wrappers.ts"
import type { ToolUse } from "../conversation/transcript.ts"
import type { Session } from "../run/session.ts"
import { type Planned, refusedStep } from "./replay.ts"

/**
 * Takes a step through its guards and wrappers again, which cannot run inside the plan's transaction. It gives the
 * services that they put around the step, such as a sandbox's hosts.
 */
export const passGuards: (
  session: Session,
  step: { readonly index: number; readonly call: ToolUse; readonly tool: Tool.Tool; readonly arguments: Schema.Json }
) => Planned<Context.Context<never>> = Effect.fnUntraced(function* (session, { index, call, tool, arguments: args }) {
  let reached: Context.Context<never> | undefined
  const instead = Effect.map(Effect.context<never>(), (context) => ((reached = context), call.result!.value))
  const guarded = throughCapabilities(session, { tool, callId: call.id, arguments: args }, () =>
    tool.call(args, { gate: () => Effect.succeed(false), instead })
  )
  // A `RunError` passes through the plan's tool, and ends the run as it would from any wrapper.
  yield* (guarded as Planned<Schema.Json>).pipe(
    Effect.provideService(IsCharged, true),
    Effect.catchTag("ToolError", (error) => refusedStep(index, call, error))
  )
  return reached ?? (yield* refusedStep(index, call, { code: "not_plannable", message: "A wrapper answered for it." }))
})
