import { PreconditionFailed } from "effect-spec-agents"
import type { NoteSummary } from "./NoteRepository.ts"

const [maxNotes, maxBytes] = [64, 64 * 1024]

/** What every store holds notes to. */
export const noteRules: {
  /** For one owner and agent. */
  readonly maxNotes: number
  readonly maxBytes: number
  readonly summarize: (text: string) => Pick<NoteSummary, "excerpt" | "size">
  /** Why a note of `size` bytes cannot stand beside this many `others`, if it cannot. */
  readonly refusal: (size: number, others: number) => PreconditionFailed | undefined
} = {
  maxNotes,
  maxBytes,
  summarize: (text) => ({ excerpt: /^.{0,200}/su.exec(text)![0], size: new TextEncoder().encode(text).length }),
  refusal: (size, others) => {
    if (size > maxBytes) {
      const message = `The note has ${size} bytes, and a note holds ${maxBytes}. Shorten it, or split it.`
      return new PreconditionFailed({ status: 413, code: "too_large", message })
    }
    if (others >= maxNotes) {
      const message = `There are ${maxNotes} notes, which is the most. Replace or delete one.`
      return new PreconditionFailed({ status: 409, code: "memory_full", message })
    }
  }
}
