import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type CurrentPrincipal, DeclarationError, type KernelError, type Refusal } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"
import { Arguments, checkName } from "#kernel"
import type { AgentFailed, WorkflowFailed } from "./Errors.ts"
import type { Frame } from "./internal/frame.ts"
import type { Declared } from "./internal/outcome.ts"
import * as WorkflowBudget from "./WorkflowBudget.ts"

/** What a workflow's code is given. An Effect that needs it runs only inside a workflow. */
export type Services = Frame | Agent.Services | CurrentPrincipal

/** The errors that any workflow may fail with, undeclared. */
export type Undeclared = AgentFailed | WorkflowFailed | KernelError

/** How an execution began. Changed code reads it to keep the old way for the executions of the old code. */
export interface Origin {
  /** The workflow's `revision` at the time. */
  readonly revision: number
  readonly createdAt: Date
}

/** `E` is its declared errors, and `R` is what its code needs of the app. */
export interface Workflow<in Args, out A, out E = never, out R = never> extends Declared {
  readonly name: string
  readonly description: string
  readonly revision: number
  readonly budget: WorkflowBudget.WorkflowBudget
  readonly arguments: Arguments.Arguments<unknown>
  readonly run: (args: Args, origin: Origin) => Effect.Effect<A, E | Undeclared, R | Services>
  readonly "~types"?: { readonly error: E; readonly needs: R }
}

export type Any = Workflow<never, unknown, unknown, unknown>

/** What these workflows need of the app. */
export type Needs<W extends Any> = NonNullable<W["~types"]>["needs"]

/**
 * Declares a workflow. Its code runs again from the top after each wait or crash, and finished calls of `agent`, `human`
 * and `step` then give their stored outcome. So whatever else it does must be repeatable.
 *
 * ```ts
 * const Summarize = Workflow.make(
 *   "summarize",
 *   { description: "Summarize a text.", args: { text: Schema.String }, result: Schema.String },
 *   ({ text }) => agent(`Summarize: ${text}`)
 * )
 * ```
 */
export const make = <
  R,
  Fields extends Readonly<Record<string, Schema.Codec<unknown, unknown>>> = {},
  Result extends Schema.Codec<unknown, unknown> = Schema.Void,
  Errors extends Refusal.ErrorClass = never
>(
  name: string,
  options: {
    readonly description: string
    /** Raise it with a change that executions under way must not take. 1 unless set. */
    readonly revision?: number
    readonly args?: Fields
    readonly result?: Result
    readonly errors?: ReadonlyArray<Errors>
    readonly budget?: WorkflowBudget.Options
  },
  run: (
    args: Schema.Struct.Type<Fields>,
    origin: Origin
  ) => Effect.Effect<NoInfer<Result["Type"]>, NoInfer<InstanceType<Errors>> | Undeclared, R>
): NoInfer<Workflow<Schema.Struct.Type<Fields>, Result["Type"], InstanceType<Errors>, Exclude<R, Services>>> => {
  checkName(name)
  const { description, revision = 1, args = {}, result, errors, budget } = options
  if (!Number.isSafeInteger(revision) || revision < 1) {
    throw new DeclarationError(name, "revision must be an integer of at least 1.")
  }
  return {
    name,
    description,
    revision,
    result,
    errors,
    budget: WorkflowBudget.make(budget),
    arguments: Arguments.make(name, Schema.Struct(args)),
    run: (args, origin) => Effect.suspend(() => run(args, origin)) as Effect.Effect<never>
  }
}
