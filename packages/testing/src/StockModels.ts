import { type ScriptedCall, type ScriptedModel, scriptedModel } from "./ScriptedModel.ts"

const callsThen = (
  calls: ScriptedCall | ReadonlyArray<ScriptedCall>,
  say: (text: string) => string | ReadonlyArray<string>,
  answer?: string
) =>
  scriptedModel(({ results }) =>
    results.length === 0
      ? { calls: [calls].flat() }
      : { text: say(answer ?? results.map(({ result }) => JSON.stringify(result)).join("\n")) }
  )

/** A scripted model that meets every prompt with these calls, then says `answer`, or else the results as JSON. */
export const toolCallingModel = (calls: ScriptedCall | ReadonlyArray<ScriptedCall>, answer?: string): ScriptedModel =>
  callsThen(calls, (text) => text, answer)

/** As `toolCallingModel`, with the answer streamed word by word. */
export const streamingToolCallingModel = (
  calls: ScriptedCall | ReadonlyArray<ScriptedCall>,
  answer?: string
): ScriptedModel => callsThen(calls, (text) => text.split(/(?<=\s)/), answer)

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
