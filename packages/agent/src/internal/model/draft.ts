import type * as Prompt from "effect/ai/Prompt"
import type * as Response from "effect/ai/Response"
import * as Predicate from "effect/Predicate"
import type { Mutable } from "effect/Types"
import type { ModelPart } from "../../Capability.ts"

type Block = Mutable<Prompt.TextPartEncoded | Prompt.ReasoningPartEncoded>

export type ReplyPart = Block | Mutable<Prompt.ToolCallPartEncoded>

/** A signature may come with any part of its block. */
const addOptions = (target: ReplyPart, metadata: Response.ProviderMetadata): void => {
  for (const provider in metadata) {
    const [known, added] = [target.options?.[provider], metadata[provider]!]
    const merged =
      Predicate.isObject(known) && Predicate.isObject(added) ? { ...(known as object), ...(added as object) } : added
    target.options = { ...target.options, [provider]: merged }
  }
}

/** Puts a reply together as its parts arrive. */
export class Draft {
  finishReason: Response.FinishReason = "unknown"
  /** The provider's own word, where the reason is none that we know. */
  statedReason = "unknown"
  /** What the provider said in place of the rest. */
  error: string | undefined
  readonly #content: Array<ReplyPart> = []
  /** The blocks that have not ended. */
  readonly #open: Array<{ readonly id: string; readonly block: Block }> = []

  add(part: ModelPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.#extend("text", part)
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.#extend("reasoning", part)
      case "tool-call": {
        if (part.providerExecuted) return
        const call: ReplyPart = { type: "tool-call", id: part.id, name: part.name, params: part.params }
        addOptions(call, part.metadata)
        return void this.#content.push(call)
      }
      case "finish": {
        const stated = part.metadata["finish"]
        this.statedReason = Predicate.hasProperty(stated, "raw") ? String(stated.raw) : part.reason
        return void (this.finishReason = part.reason)
      }
      case "error":
        return void (this.error = String(part.error))
      default:
    }
  }

  #extend(type: Block["type"], part: Extract<ModelPart, { type: `${Block["type"]}-${string}` }>): void {
    let at = this.#open.findLastIndex(({ id, block }) => id === part.id && block.type === type)
    if (at < 0) {
      at = this.#open.push({ id: part.id, block: { type, text: "" } }) - 1
      this.#content.push(this.#open[at]!.block)
    }
    const { block } = this.#open[at]!
    addOptions(block, part.metadata)
    if (part.type === "text-delta" || part.type === "reasoning-delta") block.text += part.delta
    else if (part.type === "text-end" || part.type === "reasoning-end") this.#open.splice(at, 1)
  }

  /** Reasoning that never ended is left out, since it may lack the signature that its provider wants back. */
  get content(): ReadonlyArray<ReplyPart> {
    const unfit = this.#open.filter(({ block }) => block.type === "reasoning" || block.text === "")
    return unfit.length === 0
      ? this.#content
      : this.#content.filter((part) => !unfit.some(({ block }) => block === part))
  }
}
