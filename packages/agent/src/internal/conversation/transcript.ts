import type * as Prompt from "effect/ai/Prompt"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { Label } from "../../records/Exposure.ts"
import type { StoredMessage } from "../../records/Records.ts"
import { clean, join, joinAll } from "../trust/labels.ts"

export interface ToolResult {
  readonly value: Schema.Json
  readonly isFailure: boolean
  readonly note?: string | undefined
  readonly label?: Label | undefined
}

export interface ToolUse {
  readonly id: string
  readonly name: string
  /** An object, or the text that could not be read as one. */
  readonly params: Schema.Json
  /** The label of all that its model had been sent when it made the call. */
  readonly seen: Label
  /** It began, and a rollback would not have undone it. */
  started: boolean
  /** The conversation went on while it waited. Its place then says so for good, and its result is a turn of its own. */
  isDeferred?: boolean
  result?: ToolResult
}

/** A prompt, a reply with its calls and their results, or the result of a deferred call. */
export interface Turn {
  readonly stored: StoredMessage
  readonly calls: ReadonlyArray<ToolUse>
  isRefused?: boolean
  /** It changes who has the conversation, or was said while staff had it. */
  isWithStaff?: boolean
  /** The deferred call that it answers. */
  readonly answers?: Pick<ToolUse, "id" | "name"> & { readonly result: ToolResult }
  /** How often in a row, up to here, one call or one round of calls got the same result with nothing said between. */
  repeats: number
}

export const handOverTool = "hand_over"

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
  partsOf(message).reduce((text, part) => (part.type === "text" ? text + part.text : text), "")

/** What stands in for a conversation's messages up to a `seq`. */
export interface Summary {
  readonly text: string
  readonly through: number
  readonly mentioned: ReadonlyArray<string>
  readonly unanswered: ReadonlyArray<string>
}

const outline = ({ name, params, result }: ToolUse) => [name, params, result?.value]

/** Equality of JSON that stops at the first difference. `Equal` would hash every result whole. */
const isSame = (one: unknown, other: unknown): boolean => {
  if (typeof one !== "object" || typeof other !== "object" || !one || !other) return one === other
  if (Array.isArray(one) || Array.isArray(other)) {
    return (
      Array.isArray(one) &&
      Array.isArray(other) &&
      one.length === other.length &&
      one.every((item, at) => isSame(item, other[at]))
    )
  }
  const keys = Object.keys(one) as Array<keyof typeof one>
  return (
    keys.length === Object.keys(other).length &&
    keys.every((key) => Object.hasOwn(other, key) && isSame(one[key], other[key]))
  )
}

/** Counts how many equal values came in a row. */
class Streak {
  #last: unknown
  #length = 0

  add(value: unknown): number {
    this.#length = isSame(value, this.#last) ? this.#length + 1 : 1
    this.#last = value
    return this.#length
  }
}

/** What a run needs of its stored conversation, with each result put back beside its call. */
export class Transcript {
  readonly turns: Array<Turn> = []
  /** The newest summary, and how many turns it stands for. */
  summary: Summary | undefined
  summarized = 0
  /** How often a turn has changed after a later one came. */
  revisions = 0
  /** By provider, the `seq` from which it still takes its own reasoning back. */
  readonly reasoningFrom: Map<string | undefined, number> = new Map()
  /** The label of all that a model is sent of it, or that a summary stands for. */
  label: Label = clean
  /** The same without the prompts that may yet be refused. */
  #answeredLabel: Label = clean
  /** Whether any prompt has a file. */
  hasFiles = false
  /** Whether staff have the conversation. No summary is made meanwhile, so the mark that says so is always loaded. */
  isHandedOver = false
  /** Whether the model has called for a hand-over since the last change of hands. */
  asksForStaff = false
  readonly #calls = new Map<string, ToolUse>()
  /** The calls that have failed since the run that wrote last began or came back. */
  #failed: Array<ToolUse> = []
  #runId: string | undefined
  #seq = 0
  #streaks = { calls: new Streak(), rounds: new Streak() }
  /** How many of the last turn's calls the streaks have seen. */
  #counted = 0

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

  /** The prompt of the newest run. */
  get prompt(): Turn {
    return this.turns.findLast((turn) => turn.stored.message.role === "user")!
  }

  /** Whether the conversation has earlier messages, which were not loaded. */
  get isPartial(): boolean {
    return this.turns[0]!.stored.seq > 1
  }

  /** Of the calls that were not loaded, it knows only those without a result. The store knows the others. */
  hasCall(id: string): boolean {
    return this.#calls.has(id) || this.summary?.unanswered.includes(id) === true
  }

  /** The ids of the conversation's calls that have no result. */
  get unanswered(): ReadonlyArray<string> {
    const loaded = [...this.#calls.values()].flatMap(({ id, result }) => (result ? [] : id))
    return [...new Set([...(this.summary?.unanswered ?? []), ...loaded])]
  }

  get hasDeferredCalls(): boolean {
    return this.turns.some(({ calls }) => calls.some(({ isDeferred, result }) => isDeferred && !result))
  }

  /** The calls of a run's latest round that have no result. */
  openCallsOf(runId: string): ReadonlyArray<ToolUse> {
    const round = this.turns.findLast(({ stored, calls }) => stored.runId === runId && calls.length > 0)
    return round?.calls.filter(({ result }) => !result) ?? []
  }

  append(stored: StoredMessage): void {
    this.#seq = stored.seq
    if (stored.runId !== this.#runId) this.#failed = []
    this.#runId = stored.runId
    this.label = join(this.label, stored.label)
    if (stored.message.role !== "user") this.#answeredLabel = join(this.#answeredLabel, stored.label)
    if (stored.defers) {
      for (const call of stored.defers.flatMap((id) => this.#calls.get(id) ?? [])) call.isDeferred = true
      this.revisions++
      return
    }
    if (stored.restartsReasoning) this.reasoningFrom.set(stored.provider, stored.seq)
    if (stored.refuses !== undefined) {
      const refused = this.turns.findLast((turn) => turn.stored.seq === stored.refuses)
      if (refused) refused.isRefused = true
      this.label = joinAll([
        this.#answeredLabel,
        ...this.turns.map((turn) => (turn.isRefused ? clean : turn.stored.label))
      ])
      this.revisions++
      return
    }
    const through = stored.summarizes
    if (through !== undefined) {
      const { mentioned = [], unanswered = [] } = stored
      this.summary = { text: textOf(stored.message), through, mentioned, unanswered }
      this.summarized = this.turns.findLastIndex((turn) => turn.stored.seq <= through) + 1
      return
    }
    const parts = partsOf(stored.message)
    const [first] = parts
    if (first?.type === "tool-result") return this.#answer(stored, first)
    const seen = stored.label ?? this.label
    const calls = parts
      .filter((part) => part.type === "tool-call")
      .map(({ id, name, params }): ToolUse => ({ id, name, params: params as Schema.Json, seen, started: false }))
    for (const call of calls) this.#calls.set(call.id, call)
    if (stored.message.role === "user") this.hasFiles ||= parts.some(({ type }) => type === "file")
    if (stored.becomes) {
      this.isHandedOver = stored.becomes === "handed_over"
      this.asksForStaff = false
    }
    this.#add({ stored, calls, repeats: 1 })
  }

  #answer(stored: StoredMessage, { id, name, result: value, isFailure }: Prompt.ToolResultPartEncoded): void {
    const result = { value: value as Schema.Json, isFailure, note: stored.note, label: stored.label }
    // A deferred call may be older than all that was loaded.
    const call: ToolUse = this.#calls.get(id) ?? {
      id,
      name,
      params: {},
      seen: this.label,
      started: false,
      isDeferred: true
    }
    this.#calls.set(id, call)
    call.result = result
    if (isFailure) this.#failed.push(call)
    else if (name === handOverTool) this.asksForStaff = true
    if (call.isDeferred) this.#add({ stored, calls: [], answers: { id, name, result }, repeats: 1 })
    else if (this.last.calls.includes(call)) this.#countRepeats()
    else this.revisions++
  }

  #add(turn: Turn): void {
    const { stored, calls } = turn
    if (this.isHandedOver || stored.becomes) turn.isWithStaff = true
    this.turns.push(turn)
    this.#counted = 0
    if (calls.length === 0 || textOf(stored.message).trim() !== "")
      this.#streaks = { calls: new Streak(), rounds: new Streak() }
  }

  // Results arrive in any order, and are counted in the order asked.
  #countRepeats(): void {
    const { last } = this
    while (last.calls[this.#counted]?.result) {
      last.repeats = Math.max(last.repeats, this.#streaks.calls.add(outline(last.calls[this.#counted++]!)))
    }
    if (this.#counted === last.calls.length)
      last.repeats = Math.max(last.repeats, this.#streaks.rounds.add(last.calls.map(outline)))
  }

  /** The calls of the newest run that have a result, in the order asked. */
  #answered(): ReadonlyArray<ToolUse> {
    const start = this.turns.lastIndexOf(this.prompt)
    return this.turns.slice(start).flatMap((turn) => turn.calls.filter((call) => call.result))
  }

  /** How many calls of the newest run failed with this code. */
  failures(code: string): number {
    return this.#failed.filter(
      ({ result }) =>
        Predicate.hasProperty(result!.value, "error") && (result!.value.error as { code?: string }).code === code
    ).length
  }

  /** How many of the newest run's latest calls of this tool failed in a row. */
  failuresInARow(name: string): number {
    if (!this.#failed.some((call) => call.name === name)) return 0
    const calls = this.#answered().filter((call) => call.name === name)
    return calls.length - 1 - calls.findLastIndex((call) => !call.result!.isFailure)
  }
}
