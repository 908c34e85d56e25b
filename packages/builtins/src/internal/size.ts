import { DeclarationError } from "effect-spec-agents"

/** Escaped as JSON, this much text stays within an agent's own limit on a result. */
export const defaultMaxBytes = 32_000

/** Less than four bytes might not hold one character. */
export const checkMaxBytes = (subject: string, maxBytes: number): void => {
  if (!Number.isSafeInteger(maxBytes) || maxBytes < 4)
    throw new DeclarationError(subject, "maxBytes must be an integer of at least 4.")
}
