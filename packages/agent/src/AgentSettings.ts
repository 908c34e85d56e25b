import type * as Config from "effect/Config"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Declaration } from "effect-spec-agents"
import type { ModelSettings } from "effect-spec-agents/models"
import type { RetryPolicy, RunInfo, ServerSettings, Tool, Toolset } from "effect-spec-agents/tools"
import type { Outcome } from "#kernel"
import type { Capability } from "./Capability.ts"
import type { PendingApproval } from "./Run.ts"

/** The answer to an approval. */
export type Decision =
  | { readonly approve: true; readonly arguments?: Schema.JsonObject; readonly reason?: string }
  | { readonly approve: false; readonly reason?: string }

/** What an agent is made of. Unless set, `maxTokens` is 8,192 and room to think, and `enableCache` is on. */
export interface AgentSettings<R = never> extends ModelSettings {
  /** An Effect or a function is asked whenever a run starts or resumes. */
  readonly systemPrompt?: string | Effect.Effect<string, never, R> | ((run: RunInfo) => Outcome<string, never, R>)
  /** `"provider:model"`, or a model of `provider`. Without one, the `LanguageModel` that the app provides. */
  readonly model?: string
  /** Without one, that of the model which the app provides, or of `MODEL`. */
  readonly provider?: string
  /** The `"provider:model"` ids that get a step, in order, when the model fails. A blank one is skipped. */
  readonly fallback?: string | ReadonlyArray<string> | Config.Config<string | ReadonlyArray<string>>
  /** What the answer is decoded by. `handle` then gives it as `output`. */
  readonly outputSchema?: Schema.Codec<unknown, unknown> | Declaration.Standard
  /** How often the issues of an answer go back to the model before the run fails as `invalid_output`. 2 unless set. */
  readonly outputRetries?: number
  /** Older turns are summarized when the provider says that the context is full, and past `aboveTokens` if set. */
  readonly compaction?: false | { readonly aboveTokens: number }
  /** With more tools than `above` (128 unless set), the model searches for them. It is shown those in `always` unasked. */
  readonly toolSearch?: { readonly above?: number; readonly always?: ReadonlyArray<string> }
  readonly tools?: ReadonlyArray<Tool.Tool<R>>
  readonly toolsets?: ReadonlyArray<Toolset.Toolset<R>>
  readonly capabilities?: ReadonlyArray<Capability<R>>
  /** MCP servers by name. Their tools are offered as `server__tool`, and need approval unless marked read-only. */
  readonly mcpServers?: ServerSettings.Servers<R>
  /** How many rounds of tool calls run before the run pauses as `step_limit`. 10 unless set. */
  readonly maxToolIterations?: number
  /** How long a model may send nothing before the attempt fails and is tried again. 5 minutes unless set. */
  readonly modelTimeout?: Duration.Input
  /** 60 seconds unless set. */
  readonly toolTimeout?: Duration.Input
  /** The size of the largest result that a model is given, as JSON. 100,000 bytes unless set. */
  readonly maxResultBytes?: number
  /** How often a failed model call is tried again (3), and the first wait, which then doubles (1 second). */
  readonly retry?: RetryPolicy
  /** Tools that need approval though they are not destructive. */
  readonly requireApproval?: ReadonlyArray<string>
  /** Destructive tools that need none. A spec's own `approval` still holds. */
  readonly exempt?: ReadonlyArray<string>
  /** `"strict"` counts all free text from specs, and all from plain tools, as untrusted unless it is marked trusted. */
  readonly trust?: "strict"
  /** The tools and MCP servers whose text counts as the app's own, and `"attachments"` if those do. */
  readonly trustedSources?: ReadonlyArray<string>
  /** The tools that still run unasked once the model has read untrusted text. Whoever wrote that text can call them. */
  readonly untrustedTextMayCall?: ReadonlyArray<string>
  /**
   * Decides in the owner's place, so that the run does not pause, or gives `undefined` to leave the call to the owner.
   * It is not asked where a spec names its approvers, nor about a call that waits because of untrusted text.
   */
  readonly approvalHandler?: (approval: PendingApproval, run: RunInfo) => Outcome<Decision | undefined, never, R>
}

/** What `agent.with` may change. */
export type Overrides = Pick<
  AgentSettings,
  keyof ModelSettings | "model" | "fallback" | "outputSchema" | "outputRetries" | "maxToolIterations"
>
