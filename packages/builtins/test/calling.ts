import { Effect, type Schema } from "effect"
import { expect } from "vitest"
import type { Toolset } from "effect-spec-agents/tools"
import { callTool, toolsOf } from "../../tools/test/calling.ts"

/** Calls a toolset's tool, and gives its result, or its refusal's code and message. */
export const ask = (toolset: Toolset.Toolset, name: string, args?: unknown) =>
  Effect.flatMap(toolsOf(toolset), (tools) =>
    callTool(
      tools.find((tool) => tool.name === name)!,
      args
    )
  ).pipe(
    Effect.catchTag("ToolError", ({ code, message }) => Effect.succeed({ code, message })),
    Effect.map((result) => result as Schema.JsonObject),
    Effect.scoped
  )

export const answer = (...call: Parameters<typeof ask>) => Effect.runPromise(ask(...call))

export const refusal = (code: string, cause = "") => ({ code, message: expect.stringContaining(cause) })
