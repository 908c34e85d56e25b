import type { LanguageModel } from "effect/ai/LanguageModel"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Declaration, DeclarationError, type Refusal } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"
import { clean, inheriting, join, OnGiven } from "#agent"
import { Arguments, attempt, type Work } from "#kernel"
import type { AgentRegistry } from "./AgentRegistry.ts"
import type { AgentFailed } from "./Errors.ts"
import { call, entryOf, type Frame, parked } from "./internal/frame.ts"
import { withGrace } from "./internal/grace.ts"
import { asBranch } from "./internal/nesting.ts"
import { replayed, toState } from "./internal/outcome.ts"
import { isOpen } from "./internal/records.ts"
import { type AgentChoice, askAgent } from "./internal/subAgent.ts"
import type { Services } from "./Workflow.ts"

// The calls whose outcomes are stored.

export interface AgentOptions {
  /** An agent, or its name in the `AgentRegistry`. Without one, the model is asked with no tools. */
  readonly using?: Agent.Agent<unknown, LanguageModel, unknown> | string
  /** `"provider:model"`, in place of the agent's own. */
  readonly model?: string
  /** What the answer is decoded by. Without it, the answer is text. */
  readonly outputSchema?: Schema.Codec<unknown, unknown> | Declaration.Standard
}

type AnswerOf<O> = O extends { readonly outputSchema: infer S extends Declaration.AnySchema }
  ? Declaration.TypeOf<S>
  : string
type NeedsOfUsing<U, O> = U extends string
  ? AgentRegistry
  : U extends Agent.Agent<infer R, infer M, unknown>
    ? R | (O extends { readonly model: string } ? never : M)
    : never
type NeedsOf<O> = O extends { readonly using: infer U }
  ? NeedsOfUsing<U, O>
  : O extends { readonly model: string }
    ? never
    : LanguageModel

/**
 * Runs an agent as the workflow's owner, and gives its answer. If the run pauses for an approval, so does this branch.
 *
 * ```ts
 * const { urgent } = yield* agent(ticket, { using: Classifier, outputSchema: Schema.Struct({ urgent: Schema.Boolean }) })
 * ```
 */
export const agent = <O extends AgentOptions = {}>(
  prompt: string,
  options?: O & { readonly [Key in Exclude<keyof O, keyof AgentOptions>]: never }
): NoInfer<Effect.Effect<AnswerOf<O>, AgentFailed, Services | NeedsOf<O>>> =>
  call((site) => askAgent(site, prompt, (options ?? {}) as AgentChoice)) as Effect.Effect<never, AgentFailed, Services>

/**
 * Asks the workflow's owner, and holds no fiber until they answer. The first answer that fits the schema is final.
 *
 * ```ts
 * const send = yield* human(`Send this reply? ${draft}`, Schema.Boolean)
 * ```
 */
export const human = <A>(question: string, answer: Schema.Codec<A, unknown>): Effect.Effect<A, never, Services> =>
  call(
    Effect.fnUntraced(function* (site) {
      const { pass } = site
      if (site.stepId !== undefined) {
        return yield* Effect.die(
          new DeclarationError("human", "a step's work cannot wait for an answer; ask outside the step.")
        )
      }
      const reader = Arguments.make("human", Schema.Struct({ answer }))
      const schema = reader.jsonSchema()
      const entry = yield* entryOf(site, "human", question, schema)
      if (!isOpen(entry)) return (yield* Effect.orDie(replayed(pass, entry, { result: answer }))) as A
      yield* pass.replay.catchUp(site.branch, entry)
      if (entry.status !== "waiting") yield* pass.put({ ...entry, status: "waiting", schema })
      pass.onQuestion?.(entry.id, reader)
      return parked
    })
  )

/**
 * Runs an Effect and stores its result or declared error, so that it is not run again when the workflow resumes. A crash
 * before that is stored repeats it, so it is given a key that stays the same, to pass to outside systems.
 *
 * ```ts
 * yield* step("send", {}, (idempotencyKey) => mailer.send(reply, idempotencyKey))
 * ```
 */
export const step = <
  R,
  Result extends Schema.Codec<unknown, unknown> = Schema.Void,
  Errors extends Refusal.ErrorClass = never
>(
  name: string,
  declared: { readonly result?: Result; readonly errors?: ReadonlyArray<Errors> },
  work: (idempotencyKey: string) => Work<NoInfer<Result["Type"]>, NoInfer<InstanceType<Errors>>, R>
): NoInfer<Effect.Effect<Result["Type"], InstanceType<Errors>, R | Services>> =>
  call(
    Effect.fnUntraced(function* (site) {
      const { pass } = site
      let entry = yield* entryOf(site, "step", name)
      if (isOpen(entry)) {
        const { id } = entry
        yield* pass.replay.catchUp(site.branch, entry)
        if (pass.onQuestion) return parked
        yield* pass.put(entry)
        pass.replay.enter(entry)
        let label = clean
        const code = attempt(() => work(`${pass.executionId}-${id}`)).pipe(
          inheriting(pass.label),
          Effect.provideService(OnGiven, (given) => void (label = join(label, given)))
        )
        const begun = entry
        const ended = yield* Effect.gen(function* () {
          const exit = yield* asBranch(code, { ...site, path: [id], stepId: id })
          yield* pass.replay.skip(({ stepId }) => stepId === id)
          if (exit === parked) return parked
          const state = {
            ...begun,
            ...(yield* toState(exit, declared)),
            ...(label !== clean && { label }),
            endedAt: yield* Clock.currentTimeMillis
          }
          return yield* Effect.as(pass.put(state), state)
        }).pipe(withGrace)
        if (ended === parked) return parked
        entry = ended
      }
      const outcome = replayed(pass, entry, declared)
      return yield* entry.value === undefined ? Effect.orDie(outcome) : outcome
    })
  ) as Effect.Effect<never, never, R | Frame>
