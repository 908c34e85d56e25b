import { DeclarationError } from "effect-spec-agents"
import type { Capability } from "./Capability.ts"
import { applyPlan, discardPlan } from "./internal/plan/steps.ts"
import { type Planning, planTools } from "./internal/plan/tools.ts"

export interface Options {
  /** How many writes a plan may hold. 20 unless set, and at most 100: each call rehearses all those before it. */
  readonly maxSteps?: number
}

const instructions =
  "You are in plan mode. A tool that writes changes nothing: it adds a step to the plan. Tools that read show the " +
  `data as it would be after the plan. When the plan is complete, call ${applyPlan}. A person then approves it, and ` +
  `all of it is applied or none. Never say that a change is made before ${applyPlan} has succeeded. In a step's ` +
  'result, a value such as "$1.id" stands for one that is not known until then: pass that text where you need the value.'

/**
 * Plan mode: the agent's writes are rehearsed and gathered, and a person approves them as one.
 *
 * ```ts
 * Agent.make("clerk", { capabilities: [SpecCapability.make(registry), Plan.make()] })
 * ```
 */
export const make = ({ maxSteps = 20 }: Options = {}): Capability => {
  if (!Number.isSafeInteger(maxSteps) || maxSteps < 1 || maxSteps > 100) {
    throw new DeclarationError("Plan", "maxSteps must be an integer from 1 to 100.")
  }
  const capability: Capability & Planning = {
    instructions: `${instructions} To start again, call ${discardPlan}.`,
    tools: planTools,
    maxPlanSteps: maxSteps
  }
  return capability
}
