import type { PostedPart } from "./input.ts"
import type { Chunk } from "./protocol.ts"

/**
 * A client that posts a reply adds the answer to its own copy, and can take back only its last step. This turns each
 * chunk of the whole reply into those that such a copy still needs, wherever it was cut off.
 */
export const unseenBy = (parts: ReadonlyArray<PostedPart>): ((chunk: Chunk) => ReadonlyArray<Chunk>) => {
  const states = new Map(parts.flatMap(({ toolCallId, state }) => (toolCallId ? [[toolCallId, state]] : [])))
  const steps = parts.filter(({ type }) => type === "step-start").length
  // A step's calls come after all its text. Without one, the last step may lack some, and is sent again.
  const isLastWhole =
    parts.findLast(({ type, toolCallId }) => toolCallId || type === "step-start")?.type !== "step-start"
  let step = 0

  return (chunk) => {
    if ("toolCallId" in chunk) {
      const state = states.get(chunk.toolCallId)
      return state && (state.startsWith("output-") || chunk.type === "tool-input-available") ? [] : [chunk]
    }
    if (chunk.type === "start-step") {
      if (++step > steps) return [chunk]
      return step === steps && !isLastWhole ? [{ type: "reset-step" }] : []
    }
    const isHeld = step < steps || (step === steps && isLastWhole)
    return isHeld && /^(text-|reasoning-|reset-step)/.test(chunk.type) ? [] : [chunk]
  }
}
