import * as McpSchema from "effect/ai/McpSchema"
import * as McpServer from "effect/ai/McpServer"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { CurrentLogLevel } from "effect/References"
import * as Result from "effect/Result"
import type { CurrentPrincipal, Mount } from "effect-spec-agents"
import { frontEndKeys } from "#kernel"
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
    // Clients hand `inputSchema` to their models as it is.
    _meta: frontEndKeys(definition),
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

const resultOf = Effect.fnUntraced(function* (mount: Mount.Mount, name: string, args: unknown) {
  const result = yield* Effect.result(mount.call(name, args))
  if (Result.isSuccess(result)) {
    return new McpSchema.CallToolResult({ content: asText(result.success), structuredContent: result.success })
  }
  const { error } = result.failure
  // A missing row is the tool's own answer. A missing tool is a fault of the request, as the protocol has it.
  if (error.code === "not_found" && !(yield* mount.list).some((offer) => offer.name === name)) {
    return yield* new Cause.NoSuchElementError()
  }
  // Clients check `structuredContent` against the output schema even in an error, so a refusal has none.
  return new McpSchema.CallToolResult({ content: asText({ error }), isError: true })
})

export const toolsOf = (mount: Mount.Mount): Tools =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const [server, logLevel] = [yield* McpServer.McpServer, yield* CurrentLogLevel]
      yield* McpServer.registerToolSource({
        list: Effect.map(mount.list, (offers) => offers.map(toolOf)),
        call: (name, given) =>
          withProgress(server, resultOf(mount, name, unpack(given))).pipe(
            // The level that a client asks for has no say in the app's own log.
            Effect.provideService(CurrentLogLevel, logLevel)
          )
      })
    })
  )
