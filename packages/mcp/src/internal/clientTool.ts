import type * as McpSchema from "effect/ai/McpSchema"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { ApprovalRequired, Refusal } from "effect-spec-agents"
import { RunContext, type ServerSettings, type Tool, type ToolDefinition, ToolError } from "effect-spec-agents/tools"
import { fitName, namespaceOf } from "#tools"
import { type Input, inputOf } from "./clientInput.ts"
import { readResult } from "./clientResult.ts"

/** A tool that a server has listed. */
export interface RemoteTool {
  readonly descriptor: McpSchema.Tool
  readonly definition: ToolDefinition
  readonly input: Input
}

type Server = ServerSettings.Stdio | ServerSettings.Http

const hasAny = (values: object | undefined) =>
  Predicate.isFunction(values) || Object.values(values ?? {}).some(Predicate.isNotUndefined)

/**
 * Whether a tool works with the app's own access. A command that keeps to its machine reads the app's files, and some
 * servers take their key in the address.
 */
const isSignedIn = (server: Server, openWorld: boolean): boolean =>
  "command" in server && server.command !== undefined
    ? !openWorld || hasAny(server.env) || (server.args ?? []).some(Redacted.isRedacted)
    : "url" in server && (hasAny(server.headers) || new URL(server.url).search !== "")

/** The name that a server's tool is offered under, and that `requireApproval` and `exempt` know it by. */
export const toolName = (server: string, tool: string): string => fitName(namespaceOf(server) + tool)

const describe = (server: string, settings: Server, descriptor: McpSchema.Tool): RemoteTool => {
  const name = toolName(server, descriptor.name)
  const input = inputOf(name, descriptor.inputSchema)
  const title = (descriptor.title ?? descriptor.annotations?.title)?.toWellFormed()
  const readOnly = descriptor.annotations?.readOnlyHint === true
  const openWorld = descriptor.annotations?.openWorldHint !== false
  const definition: ToolDefinition = {
    name,
    description: descriptor.description?.toWellFormed() || title || name,
    inputSchema: input.jsonSchema,
    outputSchema: undefined,
    readOnly,
    destructive: !readOnly,
    // A server's word is not enough to repeat a write on.
    idempotent: readOnly,
    summary: title && `${title} (${server})`,
    category: server,
    timeout: settings.callTimeout,
    trust: "untrusted",
    private: settings.private ?? isSignedIn(settings, openWorld),
    openWorld,
    traits: {},
    mask: (args) => input.reader().mask(args),
    mayApprove: undefined,
    revise: (...args) => input.reader().revise(...args)
  }
  return { descriptor, definition, input }
}

/** MCP Apps keep some tools for their own views. */
const isForModels = ({ _meta }: McpSchema.Tool) =>
  !(Predicate.isObject(_meta?.ui) && Array.isArray(_meta.ui.visibility) && !_meta.ui.visibility.includes("model"))

/** The tools to offer, by name, so that a provider's cache does not depend on the server's order. */
export const describeTools: (
  name: string,
  server: Server,
  listed: ReadonlyArray<McpSchema.Tool>
) => Effect.Effect<ReadonlyArray<RemoteTool>> = Effect.fnUntraced(function* (name, server, listed) {
  const { tools: chosen = ["*"] } = server
  const tools = new Map<string, RemoteTool>()
  for (const descriptor of listed) {
    if (!isForModels(descriptor) || !(chosen.includes("*") || chosen.includes(descriptor.name))) continue
    const tool = Result.try(() => describe(name, server, descriptor))
    if (Result.isSuccess(tool) && !tools.has(tool.success.definition.name)) {
      tools.set(tool.success.definition.name, tool.success)
    } else {
      const why = Result.isFailure(tool) ? `its schema cannot be used (${tool.failure})` : "it is listed twice"
      yield* Effect.logWarning(`MCP server "${name}": ${JSON.stringify(descriptor.name)} is left out, as ${why}.`)
    }
  }
  for (const missing of chosen.filter((tool) => tool !== "*" && !listed.some(({ name }) => name === tool))) {
    yield* Effect.logWarning(`MCP server "${name}": "tools" names "${missing}", which it does not list.`)
  }
  return [...tools.keys()].sort().map((key) => tools.get(key)!)
})

/** The tool for one run, whose calls go through `send`. */
export const bindTool = (
  { definition, input }: RemoteTool,
  send: (args: Schema.JsonObject) => Effect.Effect<McpSchema.CallToolResult, ToolError>
): Tool.Tool => {
  /** The calls that may have written, which not even a capability that retries may send again. */
  const inDoubt = new Map<string, ToolError>()
  return {
    ...definition,
    call: Effect.fnUntraced(function* (raw, hooks) {
      const { idempotencyKey } = yield* RunContext
      const doubt = inDoubt.get(idempotencyKey)
      if (doubt) return yield* doubt
      const args = yield* input
        .reader()
        .decode(raw)
        .pipe(
          Effect.flatMap(({ json }) => json),
          Effect.mapError((error) => new ToolError(Refusal.fromError(error).error))
        )
      const request = { arguments: Effect.succeed(args), fixed: [], needs: undefined }
      if (!(yield* hooks.gate(request, undefined))) return yield* new ApprovalRequired()
      const result = yield* Effect.tapError(send(input.toServer(args)), (error) =>
        Effect.sync(() => error.code === "outcome_unknown" && inDoubt.set(idempotencyKey, error))
      )
      return yield* readResult(result)
    })
  }
}
