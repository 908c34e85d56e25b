import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Arguments, checkName, type CurrentPrincipal, type KernelError, type Refusal } from "effect-spec-agents"
import type { Agent } from "effect-spec-agents/agent"
import type { AgentFailed, WorkflowFailed } from "./Errors.ts"
import type { Frame } from "./internal/frame.ts"
import type { Declared } from "./internal/outcome.ts"
import * as WorkflowBudget from "./WorkflowBudget.ts"

/** What a workflow's code is given. An Effect that needs it runs only inside a workflow. */
export type Services = Frame | Agent.Host | CurrentPrincipal

/** The errors that any workflow may fail with, undeclared. */
export type Undeclared = AgentFailed | WorkflowFailed | KernelError

/** `E` is its declared errors, and `R` is what its code needs of the app. */
export interface Workflow<in Args, out A, out E = never, out R = never> extends Declared {
  readonly name: string
  readonly description: string
  readonly budget: WorkflowBudget.WorkflowBudget
  readonly arguments: Arguments.Arguments<unknown>
  readonly run: (args: Args) => Effect.Effect<A, E | Undeclared, R | Services>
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
    readonly args?: Fields
    readonly result?: Result
    readonly errors?: ReadonlyArray<Errors>
    readonly budget?: WorkflowBudget.Options
  },
  run: (
    args: Schema.Struct.Type<Fields>
  ) => Effect.Effect<NoInfer<Result["Type"]>, NoInfer<InstanceType<Errors>> | Undeclared, R>
): NoInfer<Workflow<Schema.Struct.Type<Fields>, Result["Type"], InstanceType<Errors>, Exclude<R, Services>>> => {
  checkName(name)
  const { description, args = {}, result, errors, budget } = options
  return {
    name,
    description,
    result,
    errors,
    budget: WorkflowBudget.make(budget),
    arguments: Arguments.make(name, Schema.Struct(args)),
    run: (args) => Effect.suspend(() => run(args)) as Effect.Effect<never>
  }
}
