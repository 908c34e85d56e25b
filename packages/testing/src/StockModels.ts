import { type ScriptedCall, type ScriptedModel, type ScriptedRequest, scriptedModel } from "./ScriptedModel.ts"

/** A call that a stock model makes. */
export interface StockCall extends ScriptedCall {
  /** The arguments to call again with if the call is refused, or a function from the refusal to them. */
  readonly corrected?: object | ((refusal: unknown) => unknown)
}

type Calls = StockCall | ReadonlyArray<StockCall>

/** The results of each round of calls since the newest prompt. */
const roundsOf = ({ messages }: ScriptedRequest) =>
  messages
    .slice(messages.findLastIndex(({ role }) => role === "user"))
    .flatMap((message) =>
      message.role === "tool" ? [message.content.filter((part) => part.type === "tool-result")] : []
    )

const callsThen = (given: Calls, say: (text: string) => string | ReadonlyArray<string>, answer?: string) =>
  scriptedModel((request) => {
    const calls = [given].flat()
    if (request.results.length === 0) return { calls }
    const [first = [], second] = roundsOf(request)
    const refused = first.filter(({ isFailure }, at) => isFailure && calls[at]?.corrected)
    if (refused.length > 0 && !second) {
      const again = (refusal: (typeof first)[number]) => {
        const { name, corrected } = calls[first.indexOf(refusal)]!
        return { name, arguments: typeof corrected === "function" ? corrected(refusal.result) : corrected }
      }
      return { calls: refused.map(again) }
    }
    const results = first.map((result) => second?.[refused.indexOf(result)] ?? result)
    return { text: say(answer ?? results.map(({ result }) => JSON.stringify(result)).join("\n")) }
  })

/**
 * A scripted model that meets every prompt with these calls, then says `answer`, or else the results as JSON. A call
 * that is refused is made once more, if it has `corrected` arguments.
 *
 * ```ts
 * toolCallingModel({ name: "get_order", arguments: { id: "seven" }, corrected: { id: 7 } })
 * ```
 */
export const toolCallingModel = (calls: Calls, answer?: string): ScriptedModel =>
  callsThen(calls, (text) => text, answer)

/** As `toolCallingModel`, with the answer streamed word by word. */
export const streamingToolCallingModel = (calls: Calls, answer?: string): ScriptedModel =>
  callsThen(calls, (text) => text.split(/(?<=\s)/), answer)

/** A scripted model that says `answer` and keeps the instructions of each request. */
export const instructionCapturingModel = (
  answer: string = "Done."
): ScriptedModel & { readonly instructions: ReadonlyArray<string> } => {
  const instructions: Array<string> = []
  const model = scriptedModel((request) => {
    instructions.push(request.instructions)
    return answer
  })
  return { ...model, instructions }
}
