import * as Tool from "effect/ai/Tool"
import * as Context from "effect/Context"
import { type Declaration as D, DeclarationError } from "effect-spec-agents"
import type { FieldsOf, Options, Start } from "./Adoption.ts"
import { adopt, type AnyOptions } from "./internal/adopt.ts"

const obstacle = (tool: Tool.Any): string | undefined => {
  if (tool.toModelOutput) {
    return "a spec does not run its toModelOutput, so a model would see all of its success; remove that, and use FieldMarking."
  }
  if (tool.execution === "client")
    return 'the client runs it, and a spec runs on the server; remove execution: "client".'
  if (Tool.isProviderDefined(tool)) return "a provider defines it; give it to that provider's model, beside the specs."
}

const fromTool = (tool: Tool.Any, options: AnyOptions = {}) => {
  const problem = obstacle(tool)
  if (problem) throw new DeclarationError(tool.name, problem)
  const summary = Context.getOrUndefined(tool.annotations, Tool.Title)
  const asks = Boolean(tool.needsApproval)
  return adopt(
    {
      name: tool.name,
      payload: tool.parametersSchema,
      success: tool.successSchema,
      failure: tool.failureSchema,
      description: Tool.getDescription(tool),
      ...(summary !== undefined && { summary }),
      readOnly: !asks && Context.get(tool.annotations, Tool.Readonly),
      destructive: asks || Context.get(tool.annotations, Tool.Destructive),
      idempotent: Context.get(tool.annotations, Tool.Idempotent)
    },
    options
  )
}

/**
 * Declares a spec from an `effect/ai` `Tool`, whose description and annotations stand unless the options say otherwise.
 *
 * ```ts
 * class Forecast extends ToolSpec<Forecast>()(ForecastTool).permissions(Permission.SignedIn).handler(forecast) {}
 * ```
 */
export const ToolSpec: <Self>() => <
  T extends Tool.Any,
  const Name extends string = T["name"],
  const Seeds extends D.Seeds = [],
  Bound extends NoInfer<keyof FieldsOf<T["parametersSchema"]>> = never,
  Withheld extends NoInfer<keyof FieldsOf<T["parametersSchema"]>> = never,
  ReadOnly extends boolean = false,
  Atomic extends boolean = true
>(
  tool: T,
  options?: Options<Name, Seeds, Bound, Withheld, ReadOnly, Atomic>
) => Start<
  Self,
  Name,
  T["parametersSchema"],
  T["successSchema"],
  T["failureSchema"],
  Seeds,
  Bound | Withheld,
  ReadOnly,
  Atomic
> = () => fromTool as never
