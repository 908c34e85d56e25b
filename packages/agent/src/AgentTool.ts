import * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import { DeclarationError } from "effect-spec-agents"
import { Tool } from "effect-spec-agents/tools"
import { takesSecrets } from "#tools"
import type { Agent } from "./Agent.ts"
import type { Delegating } from "./internal/blueprint/subAgents.ts"
import { advanceSubRun } from "./internal/run/subRun.ts"
import type { Indirect } from "./internal/trust/rule.ts"
import type { RunEvent } from "./RunEvent.ts"

export interface Options extends Partial<Pick<Tool.ToolMetadata, "destructive" | "summary" | "confirm" | "category">> {
  /** Tells the calling model what to ask this agent for. */
  readonly description: string
  /** The agent's own name unless set. */
  readonly name?: string
  /** How many levels of agents a call may take, this one included. 4 unless set. */
  readonly maxDepth?: number
}

/** The run that a tool call started. */
export interface SubRun {
  readonly runId: string
  readonly agent: string
}

const parameters = {
  prompt: Schema.String.annotate({
    description: "The task, with all that is needed for it. The agent sees nothing else of this conversation."
  }).check(Schema.isPattern(/\S/, { message: "Expected some text." }))
}

/**
 * An agent as another's tool. Each call is a run of its own for the same user, with no timeout. Its approvals are
 * listed in the calling run, and its usage counts there.
 *
 * ```ts
 * Agent.make("desk", { tools: [AgentTool.make(Billing, { description: "Handles invoices and refunds." })] })
 * ```
 */
export const make = <R, M>(agent: Agent<R, M, unknown>, options: Options): NoInfer<Tool.Tool<R | M>> => {
  const { name = agent.name, maxDepth = 4, ...metadata } = options
  if (!Number.isSafeInteger(maxDepth) || maxDepth < 1) {
    throw new DeclarationError(name, "maxDepth must be an integer of at least 1.")
  }
  // The agent's needs are in the signature, and every run has the store.
  const tool = Tool.make(name, {
    ...metadata,
    parameters,
    idempotent: true,
    // Its answer has the label of what it has read.
    trust: "trusted",
    timeout: Duration.infinity,
    contained: true,
    handler: ({ prompt }) => advanceSubRun(agent as Agent, prompt, maxDepth)
  }) as Tool.Tool<unknown> as Tool.Tool<R | M>
  const delegating: Delegating<R> & Indirect = { subAgent: agent, isIndirect: true }
  // The agent gets its tools' secrets as plain text, in its prompt.
  const hasSecrets = agent.tools.some(takesSecrets)
  const mask = hasSecrets ? () => ({ prompt: "[secret]" }) : tool.mask
  return { ...tool, ...delegating, mask, hasSecrets }
}

/**
 * The sub-run that an event names, if it does. A `progress` event names it in `report.subRun` whenever its call starts
 * or goes on. `Runs.events` then follows it like any other.
 */
export const subRunOf = (event: RunEvent): SubRun | undefined =>
  event.type === "progress" ? (event.report as { readonly subRun?: SubRun }).subRun : undefined
