import * as McpSchema from "effect/ai/McpSchema"
import * as McpServer from "effect/ai/McpServer"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { CurrentLogLevel } from "effect/References"
import type { CurrentPrincipal, Mount } from "effect-spec-agents"
import { unpack } from "./serverMessages.ts"
import { withProgress } from "./serverProgress.ts"

/** Registers tools whose every request needs a principal. */
export type Tools = Layer.Layer<never, never, McpServer.ToolSourceRequirements<CurrentPrincipal>>

const toolOf = ({ name, spec: { definition }, inputSchema, outputSchema }: Mount.Offer) =>
  new McpSchema.Tool({
    name,
    description: definition.description,
    inputSchema: { ...inputSchema, type: "object" },
    outputSchema,
    // Every hint is stated, since a missing one means destructive and open to the world.
    annotations: {
      title: definition.summary ?? name,
      readOnlyHint: definition.kind !== "service",
      destructiveHint: definition.destructive,
      idempotentHint: definition.idempotent,
      openWorldHint: false
    }
  })

const asText = (value: unknown) => [{ type: "text" as const, text: JSON.stringify(value) }]

const resultOf = (call: ReturnType<Mount.Mount["call"]>) =>
  Effect.match(call, {
    onSuccess: (output) => new McpSchema.CallToolResult({ content: asText(output), structuredContent: output }),
    // Clients check `structuredContent` against the output schema even in an error, so a refusal has none.
    onFailure: ({ error }) => new McpSchema.CallToolResult({ content: asText({ error }), isError: true })
  })

export const toolsOf = (mount: Mount.Mount): Tools =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const [server, logLevel] = [yield* McpServer.McpServer, yield* CurrentLogLevel]
      yield* McpServer.registerToolSource({
        list: Effect.map(mount.list, (offers) => offers.map(toolOf)),
        call: (name, given) =>
          withProgress(server, resultOf(mount.call(name, unpack(given)))).pipe(
            // The level that a client asks for has no say in the app's own log.
            Effect.provideService(CurrentLogLevel, logLevel)
          )
      })
    })
  )
