import type * as Response from "effect/ai/Response"
import { Usage } from "effect-spec-agents/tools"
import type { ModelPart, ModelRequest } from "../../Capability.ts"
import type { Spend } from "../../records/SpendRepository.ts"
import { inputTokens, textTokens } from "./estimate.ts"

export const usageOf = ({ inputTokens, outputTokens }: Response.Usage): Usage => {
  const { total = 0, cacheRead = 0, cacheWrite = 0, uncached } = inputTokens
  return {
    inputTokens: uncached ?? Math.max(0, total - cacheRead - cacheWrite),
    cacheReadTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    outputTokens: outputTokens.total ?? 0
  }
}

/** Watches one reply, to tell what it took however it ends. */
export class Meter {
  #reported: Usage | undefined
  readonly #output: Array<string | Response.ToolCallPart<string, unknown>> = []
  readonly #request: ModelRequest

  constructor(request: ModelRequest) {
    this.#request = request
  }

  see(part: ModelPart): void {
    if (part.type === "text-delta" || part.type === "reasoning-delta" || part.type === "tool-params-delta")
      this.#output.push(part.delta)
    else if (part.type === "tool-call") this.#output.push(part)
    else if (part.type === "finish") {
      const { inputTokens, outputTokens } = part.usage
      const isReported = (inputTokens.total ?? inputTokens.uncached) !== undefined && outputTokens.total !== undefined
      if (isReported) this.#reported = usageOf(part.usage)
    }
  }

  /** A call that was refused before any output is free. One that we broke off is not: the provider has read it. */
  read(wasInterrupted: boolean): Pick<Spend, "status" | "usage"> {
    if (this.#reported) return { status: "reported", usage: this.#reported }
    if (this.#output.length === 0 && !wasInterrupted) return { status: "estimated", usage: Usage.zero }
    const output = this.#output.map((it) => (typeof it === "string" ? it : JSON.stringify([it.name, it.params])))
    // The estimates are about twice what ordinary text takes.
    const usage = {
      ...Usage.zero,
      inputTokens: Math.ceil(inputTokens(this.#request) / 2),
      outputTokens: Math.ceil(textTokens(output.join("")) / 2)
    }
    return { status: "estimated", usage }
  }
}
