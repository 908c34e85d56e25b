import type { LanguageModel } from "effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import type { CurrentPrincipal, Declaration, KernelError } from "effect-spec-agents"
import { type AgentDeps, type ServerSettings, type ToolDefinition, type UserServices } from "effect-spec-agents/tools"
import type { AgentSettings, Decision, Overrides } from "./AgentSettings.ts"
import type { AgentStore } from "./AgentStore.ts"
import { DecideApproval } from "./specs/ApprovalSpecs.ts"
import { Approvers } from "./Approvers.ts"
import { type Blueprint, makeBlueprint, override } from "./internal/blueprint/blueprint.ts"
import { invalidOutput } from "./internal/run/conclusion.ts"
import type { Needs as SettingsNeeds } from "./internal/blueprint/needs.ts"
import { asUser, type RunHandle, type StartError } from "./internal/run/handle.ts"
import { resume } from "./internal/run/resume.ts"
import { createConversation, start } from "./internal/run/start.ts"
import { stepsOf, withStoredSteps } from "./internal/run/steps.ts"
import type { Conversation } from "./records/Records.ts"
import type { RunWith, RunWithSteps } from "./Run.ts"
import { RunFailed } from "./RunError.ts"
import type { RunEvent } from "./RunEvent.ts"
import type { RunLimits } from "./RunLimits.ts"
import type { Signals } from "./Signals.ts"
import type { UserPrompt } from "./UserPrompt.ts"

export type { SettingsNeeds }

export type { RunHandle, StartError }

/** What every run needs, beside what the agent's tools and model do. */
export type Services = AgentDeps | AgentStore

/** Takes prompts. Interrupting `handle`, or leaving `stream` early, cancels the run. */
export interface Chat<out R, out Result = RunWithSteps> {
  /** Runs until the run ends or pauses. A run that ends as `failed` is a `RunFailed`. */
  readonly handle: (prompt: UserPrompt) => Effect.Effect<Result, StartError | RunFailed, R | Services>
  /** The same run as events. The last one is `run_finished`. */
  readonly stream: (prompt: UserPrompt) => Stream.Stream<RunEvent, StartError, R | Services>
}

type ResultOf<S, Otherwise> = S extends { readonly outputSchema: infer Output extends Declaration.AnySchema }
  ? RunWith<Declaration.TypeOf<Output>>
  : Otherwise

/**
 * `R` is what its tools and capabilities need, and `M` is `LanguageModel` unless it names its own model. `Result` is
 * what `handle` and `resume` give.
 */
export interface Agent<out R = never, out M = never, out Result = RunWithSteps> extends Chat<R | M, Result> {
  readonly name: string
  /** Every tool that it may be offered, but for those that a server lists only in a run. */
  readonly tools: ReadonlyArray<ToolDefinition<R>>
  /** What the names of those begin with. */
  readonly namespaces: ReadonlyArray<string>
  /** An empty conversation of the user's, to go on with by `withConversation`. */
  readonly startConversation: (options?: {
    readonly metadata?: Schema.JsonObject
  }) => Effect.Effect<Conversation, StartError, Services>
  /** Takes prompts in a conversation that exists. A new prompt withdraws what waits there for the user. */
  readonly withConversation: (conversationId: string) => Chat<R | M, Result>
  /** The same agent under other settings. They are not stored: resume a run through the value that started it. */
  readonly with: <O extends Overrides>(
    overrides: O & { readonly [Key in Exclude<keyof O, keyof Overrides>]: never }
  ) => Agent<R, O extends { model: string } ? never : M, ResultOf<O, Result>>
  /** Goes on with a paused or abandoned run. It waits for one under way, and leaves any other as it is. */
  readonly resume: (runId: string) => Effect.Effect<Result, StartError | RunFailed, R | M | Services>
  readonly resumeStream: (runId: string) => Stream.Stream<RunEvent, StartError, R | M | Services>
  /** Decides an approval as the current principal. `resume` then goes on with its run. */
  readonly decide: (
    approvalId: string,
    decision: Decision
  ) => Effect.Effect<void, KernelError, R | AgentStore | CurrentPrincipal>
  /**
   * For servers: starts or resumes a run that works until the Scope closes, and can then be resumed. With `limits` it
   * counts against them, and its step under way may finish first. With `epoch`, a run that has changed hands since is left.
   */
  readonly fork: (
    what:
      | { readonly prompt: UserPrompt; readonly conversationId?: string | undefined }
      | { readonly runId: string; readonly epoch?: number },
    limits?: RunLimits
  ) => Effect.Effect<RunHandle, StartError, R | M | Services | Scope>
  readonly on: Signals["on"]
  /** What it was made from, for this library alone. */
  readonly "~blueprint": unknown
}

export type Any = Agent<unknown, LanguageModel>

/** What an agent's tools, capabilities and model need. */
export type Needs<A extends Any> = A extends Agent<infer R, infer M> ? R | M : never

/** The same without its model. */
export type ToolNeeds<A extends Any> = A extends Agent<infer R, LanguageModel> ? R : never

/**
 * Builds an agent. It throws if two tools share a name, or if its approval policy names no tool.
 *
 * ```ts
 * const Support = Agent.make("support", {
 *   systemPrompt: "You help customers with their orders.",
 *   capabilities: [SpecCapability.make(SpecRegistry.make(ListOrders, CancelOrder))]
 * })
 * ```
 */
export const make = <S extends AgentSettings<unknown>>(
  name: string,
  settings: S & { readonly [Key in Exclude<keyof S, keyof AgentSettings>]: never }
): Agent<
  Exclude<SettingsNeeds<S>, UserServices> | ServerSettings.Needs<S["mcpServers"]>,
  S extends { model: string } | { provider: string } ? never : LanguageModel,
  ResultOf<S, RunWithSteps>
> => fromBlueprint(makeBlueprint(name, settings as unknown as AgentSettings))

type Ended = (handle: RunHandle) => Effect.Effect<RunWithSteps, StartError, Services>

// The handle of a start has all of the run's events, which spares a trip to the store. That of a resumption has not.
const begun: Ended = ({ result, events }) =>
  Effect.zipWith(result, Stream.runCollect(events), (run, all) => ({ ...run, steps: stepsOf(all) }))
const resumed: Ended = ({ result }) => asUser(Effect.flatMap(result, withStoredSteps))

// A blueprint has lost the types of its settings. The signatures of `make` and `with` give them back.
const fromBlueprint = <Result>(blueprint: Blueprint, isOverridden = false): Agent<never, never, Result> => {
  const { name, namespaces, output } = blueprint
  const tools = [...blueprint.definitions.values()]
  const approvalServices = Layer.merge(DecideApproval.layer, Approvers.layer([{ name, tools, namespaces }]))

  const terms = { whenStopped: "cancel", isOverridden } as const
  type Opening = Effect.Effect<RunHandle, StartError, Services | Scope>
  const streamOf = (opening: Opening) => Stream.unwrap(Effect.map(opening, ({ events }) => events))
  const decoded = (run: RunWithSteps): Effect.Effect<unknown, RunFailed> => {
    if (run.error) return Effect.fail(new RunFailed({ ...run.error, run }))
    if (!output || run.status !== "completed") return Effect.succeed(run)
    return Effect.mapBoth(output.read(run.text), {
      onFailure: () => new RunFailed({ ...invalidOutput, run }),
      onSuccess: ({ value }) => ({ ...run, output: value })
    })
  }
  const resultOf = (opening: Opening, ended: Ended) =>
    Effect.scoped(Effect.flatMap(opening, ended)).pipe(
      Effect.flatMap((run) => decoded(run) as Effect.Effect<Result, RunFailed>)
    )
  const chat = (conversationId?: string): Chat<never, Result> => ({
    handle: (prompt) => resultOf(asUser(start(blueprint, prompt, conversationId, terms)), begun),
    stream: (prompt) => streamOf(asUser(start(blueprint, prompt, conversationId, terms)))
  })

  return {
    ...chat(),
    "~blueprint": blueprint,
    name,
    tools,
    namespaces,
    startConversation: (options) => asUser(createConversation(blueprint, options?.metadata)),
    withConversation: chat,
    with: (overrides) => fromBlueprint(override(blueprint, overrides), true),
    resume: (runId) => resultOf(asUser(resume(blueprint, runId, terms)), resumed),
    resumeStream: (runId) => streamOf(asUser(resume(blueprint, runId, terms))),
    decide: (id, decision) =>
      DecideApproval.dispatch({ ...decision, id }).pipe(
        Effect.provide(approvalServices, { local: true }),
        Effect.asVoid
      ),
    fork: (what, limits) =>
      asUser(
        "runId" in what
          ? resume(blueprint, what.runId, { whenStopped: "suspend", limits }, what.epoch)
          : start(blueprint, what.prompt, what.conversationId, { whenStopped: "suspend", limits, isOverridden })
      ),
    on: blueprint.signals.on
  }
}
