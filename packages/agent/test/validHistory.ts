import { Predicate } from "effect"
import type { Prompt } from "effect/ai"

const isWellFormed = (value: unknown): boolean =>
  typeof value === "string"
    ? value.isWellFormed()
    : !Predicate.isObjectOrArray(value) || Object.entries(value).flat().every(isWellFormed)

/** Every reason for which some provider would refuse this history. */
export const historyFaults = (messages: ReadonlyArray<Prompt.Message>): ReadonlyArray<string> => {
  const faults: Array<string> = []
  const require = (holds: boolean, fault: string) => holds || faults.push(fault)
  const seen = new Set<string>()
  let open: ReadonlyArray<string> = []

  require(messages[0]?.role === "user", "it does not start with a prompt")
  require(messages.at(-1)?.role !== "assistant", "it ends with a reply")
  for (const message of messages) {
    if (message.role === "system") continue
    const parts: ReadonlyArray<Prompt.Part> = message.content
    const results = parts.filter((part) => part.type === "tool-result")
    const calls = parts.filter((part) => part.type === "tool-call")
    require(String(results.map(({ id }) => id)) === String(open), "a call does not have one result straight after it")
    require(parts.some((part) => part.type !== "reasoning"), "a message is empty")
    require(parts.every((part) => part.type !== "text" || part.text.trim() !== ""), "a text is blank")
    require(isWellFormed(parts), "a text is not well-formed")
    for (const { id, name, params } of calls) {
      require(/^[\w-]{1,40}$/.test(id) && !seen.has(id), "an id is unfit or repeated")
      require(/^[A-Za-z_][\w-]{0,63}$/.test(name), "a name is unfit")
      require(Predicate.isObject(params), "arguments are no object")
      seen.add(id)
    }
    open = calls.map(({ id }) => id)
  }
  return faults
}
