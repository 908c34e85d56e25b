import type * as Prompt from "effect/ai/Prompt"
import * as Equal from "effect/Equal"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { StoredMessage } from "../Records.ts"

export interface ToolResult {
  readonly value: Schema.Json
  readonly isFailure: boolean
  readonly note?: string | undefined
}

export interface Call {
  readonly id: string
  readonly name: string
  /** An object, or the text that could not be read as one. */
  readonly params: Schema.Json
  /** It began, and a rollback would not have undone it. */
  started: boolean
  result?: ToolResult
}

/** A prompt, or a reply with its calls and their results. */
export interface Turn {
  readonly stored: StoredMessage
  readonly calls: ReadonlyArray<Call>
  /** How many turns in a row, ending in this one, made the same calls, got the same results and said nothing between. */
  repeats: number
}

export const failure = (code: string, message: string, more?: Schema.JsonObject): ToolResult => ({
  value: { error: { code, message, ...more } },
  isFailure: true
})

export const outcomeUnknown: ToolResult = failure(
  "outcome_unknown",
  "The call was interrupted, and may or may not have taken effect. Check before you repeat it."
)

export const partsOf = ({ content }: Prompt.MessageEncoded): ReadonlyArray<Prompt.PartEncoded> =>
  typeof content === "string" ? [{ type: "text", text: content }] : content

export const textOf = (message: Prompt.MessageEncoded): string =>
  partsOf(message)
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("")

const outline = ({ calls }: Turn) => calls.map(({ name, params, result }) => [name, params, result?.value])

/** A stored conversation, with each result put back beside its call. */
export class Transcript {
  readonly turns: Array<Turn> = []
  readonly #calls = new Map<string, Call>()
  #seq = 0

  constructor(messages: ReadonlyArray<StoredMessage>, started: ReadonlyArray<string>) {
    for (const message of messages) this.append(message)
    for (const id of started) this.#calls.get(id)!.started = true
  }

  get nextSeq(): number {
    return this.#seq + 1
  }

  get last(): Turn {
    return this.turns.at(-1)!
  }

  hasCall(id: string): boolean {
    return this.#calls.has(id)
  }

  append(stored: StoredMessage): void {
    this.#seq = stored.seq
    const parts = partsOf(stored.message)
    const [first] = parts
    if (first?.type === "tool-result") {
      this.#calls.get(first.id)!.result = {
        value: first.result as Schema.Json,
        isFailure: first.isFailure,
        note: stored.note
      }
      return this.#countRepeats()
    }
    const calls = parts.flatMap((part) =>
      part.type === "tool-call"
        ? [{ id: part.id, name: part.name, params: part.params as Schema.Json, started: false }]
        : []
    )
    for (const call of calls) this.#calls.set(call.id, call)
    this.turns.push({ stored, calls, repeats: 1 })
  }

  #countRepeats(): void {
    const [before, turn] = [this.turns.at(-2)!, this.last]
    if (turn.calls.some((call) => !call.result) || textOf(turn.stored.message).trim() !== "") return
    if (Equal.equals(outline(before), outline(turn))) turn.repeats = before.repeats + 1
  }

  /** The calls of the newest run that have a result, in the order asked. */
  #answered(): ReadonlyArray<Call> {
    const start = this.turns.findLastIndex((turn) => turn.stored.message.role === "user")
    return this.turns.slice(start).flatMap((turn) => turn.calls.filter((call) => call.result))
  }

  /** How many calls of the newest run failed with this code. */
  failures(code: string): number {
    return this.#answered().filter(
      ({ result }) =>
        result!.isFailure &&
        Predicate.hasProperty(result!.value, "error") &&
        (result!.value.error as { code?: string }).code === code
    ).length
  }

  /** How many of the newest run's latest calls of this tool failed in a row. */
  failuresInARow(name: string): number {
    const calls = this.#answered().filter((call) => call.name === name)
    return calls.length - 1 - calls.findLastIndex((call) => !call.result!.isFailure)
  }
}
