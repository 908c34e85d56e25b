import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"

// The forms in which models give a structured answer when they do not call the answer tool just as it is declared.

const parse = (text: string): unknown => Result.getOrUndefined(Result.try(() => JSON.parse(text)))

const isJson = (text: string): boolean => parse(text) !== undefined

/** The one JSON value in a text: all of it, its only fenced block, or what stands among its words. */
const jsonIn = (text: string): string | undefined => {
  if (isJson(text)) return text
  const pieces = text.split("```")
  const fenced = pieces.filter((_, at) => at % 2 === 1).map((block) => block.replace(/^json\w*/i, "").trim())
  const [only, ...others] = new Set(fenced.filter(isJson))
  if (only !== undefined) return others.length === 0 ? only : undefined
  // In the middle of a sentence, "[1]" is a footnote and no list.
  const start = text.search(/\{|(?<=(^|[:\n]) {0,8})\[/)
  const embedded = text.slice(start, text.lastIndexOf(text[start] === "{" ? "}" : "]") + 1)
  return start >= 0 && isJson(embedded) ? embedded : undefined
}

/** What is inside a call of the tool that was written out as text, a wrapper of one key, or a second encoding. */
const unwrapped = (json: string, tool: string): string | undefined => {
  const value = parse(json)
  if (Predicate.isString(value) && isJson(value)) return value
  if (!Predicate.isObject(value)) return undefined
  const keys = Object.keys(value)
  const wrappers = [
    "arguments",
    "parameters",
    "input",
    ...(keys.length === 1 ? [tool, "value", "answer", "result"] : [])
  ]
  const key = keys.length === 1 || value["name"] === tool ? wrappers.find((key) => keys.includes(key)) : undefined
  return key && JSON.stringify(value[key])
}

/**
 * The arguments of the answer tool that a text may stand for, the likeliest first. Where the schema is no object, the
 * tool takes the answer as `value`, and bare words may be that answer.
 */
export const readingsOf = (reply: string, tool: string, isObject: boolean): ReadonlyArray<string> => {
  // Some chat templates open the thinking for the model, so that only its end shows.
  const text = (isJson(reply) ? reply : reply.split("</think>").at(-1)!).trim()
  if (text === "") return []
  const json = jsonIn(text)
  const forms = [json, json && unwrapped(json, tool)].filter(Predicate.isString)
  if (isObject) return forms.length > 0 ? forms : [text]
  const isWrapped = (form: string) => Predicate.hasProperty(parse(form), "value")
  const words = Predicate.isObjectOrArray(parse(text)) ? [] : [JSON.stringify(text)]
  // Where any text will do, one that merely quotes some JSON is the answer as a whole.
  const isQuoted =
    json !== undefined &&
    text
      .replace(json, "")
      .replace(/```(json)?/gi, "")
      .trim() !== ""
  const values = isQuoted ? [...words, ...forms] : [...forms, ...words]
  return [...forms.filter(isWrapped), ...values.map((value) => `{"value":${value}}`)]
}
