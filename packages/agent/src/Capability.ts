import type { AiError } from "effect/ai/AiError"
import type * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import type * as AiTool from "effect/ai/Tool"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { ApprovalRequired } from "effect-spec-agents"
import type { ModelSettings } from "effect-spec-agents/models"
import type { CallInfo, RunContext, RunInfo, Tool, ToolDefinition, ToolError, Toolset } from "effect-spec-agents/tools"
import type { Outcome } from "#kernel"
import type { Needs } from "./internal/blueprint/needs.ts"
import type { RunError } from "./RunError.ts"

/** How the loop stopped, short of failing. Only `completed` is an answer. */
export interface RunOutcome {
  readonly status: "completed" | "awaiting_approval" | "step_limit" | "truncated"
  readonly text: string
  /** The answer as JSON, where the agent has an `outputSchema`. */
  readonly output?: Schema.Json
}

/** One attempt at a model call. */
export interface ModelRequest {
  /** The model that this attempt goes to. A wrapper cannot send it elsewhere. */
  readonly model: { readonly provider: string; readonly name: string }
  /** The step that it is for, from 1. A summary has that of the step which it makes room for. */
  readonly step: number
  /** A `summary` shortens a long conversation, and is not streamed. */
  readonly purpose: "step" | "summary"
  readonly prompt: Prompt.Prompt
  readonly tools: ReadonlyArray<ToolDefinition<unknown>>
  /** Whether the reply's text is read as JSON, for an `outputSchema`. */
  readonly isStructured: boolean
  readonly settings: ModelSettings
}

export type ModelPart = Response.StreamPart<Record<string, AiTool.Any>>
export type ModelReply<R = never> = Stream.Stream<ModelPart, AiError | RunError, R>

export interface ToolCall extends CallInfo {
  readonly tool: ToolDefinition<unknown>
  /** As the model sent them, or as they were approved. */
  readonly arguments: Schema.Json
}

/** `ToolError` is told to the model, `ApprovalRequired` is a pause, and `RunError` ends the run. */
export type ToolOutcome<R = never> = Effect.Effect<Schema.Json, ToolError | ApprovalRequired | RunError, R>

/** The one way to extend an agent. Wrappers run in list order going in, and in reverse coming out. */
export interface Capability<out R = never> {
  readonly tools?: ReadonlyArray<Tool.Tool<R>>
  readonly toolsets?: ReadonlyArray<Toolset.Toolset<R>>
  /** Follows the system prompt. A function is given the tools that this run is offered. */
  readonly instructions?:
    | string
    | ((tools: ReadonlyArray<ToolDefinition<unknown>>, run: RunInfo) => Outcome<string, never, R>)
  /** Gives a reason to refuse a prompt. Its run then fails as `prompt_refused`, and no model is ever sent it. */
  readonly judgePrompt?: (text: string, run: RunInfo) => Outcome<string | undefined, RunError, R>
  /** Changes a prompt's text wherever a model is sent it, for a summary too. The store keeps the original. */
  readonly redactPrompt?: (text: string) => string
  /** Wraps the run from its start or resumption to its end or pause. */
  readonly wrapRun?: (next: Effect.Effect<RunOutcome, RunError>, run: RunInfo) => Effect.Effect<RunOutcome, RunError, R>
  /** Wraps each attempt. Nothing is streamed or stored before it has passed through here. */
  readonly wrapModelCall?: (
    next: (request: ModelRequest) => ModelReply,
    request: ModelRequest,
    run: RunInfo
  ) => ModelReply<R>
  /**
   * Wraps a call from outside its transaction. Once `next` has succeeded, or may have written, it does not run the tool
   * again. A result that committed with a write stands whatever the wrapper returns.
   */
  readonly wrapToolCall?: (next: ToolOutcome, call: ToolCall) => ToolOutcome<R | RunContext>
}

/**
 * Makes a capability, which adds tools, instructions or hooks to an agent. The services that it needs are inferred.
 *
 * ```ts
 * const Logged = Capability.make({
 *   wrapToolCall: (next, call) => Effect.tap(next, () => Effect.log(`${call.toolName} answered`))
 * })
 * ```
 */
export const make = <C extends Capability<unknown>>(
  capability: C & { readonly [Key in Exclude<keyof C, keyof Capability>]: never }
): NoInfer<Capability<Needs<C>>> => capability as Capability<Needs<C>>
