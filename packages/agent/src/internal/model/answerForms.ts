import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"

// The forms in which models give a structured answer when they do not call the answer tool just as it is declared.

const parse = (text: string): unknown => Result.getOrUndefined(Result.try(() => JSON.parse(text)))

const isJson = (text: string): boolean => parse(text) !== undefined

/** Where a text has its outermost brackets. One that is never closed reaches to the end. */
const bracketsIn = (text: string): Array<readonly [start: number, end: number]> => {
  const found: Array<readonly [number, number]> = []
  let [start, depth, isInString] = [0, 0, false]
  for (const { 0: token, index } of text.matchAll(/\\.|["{}[\]]/g)) {
    if (token === '"') isInString = depth > 0 && !isInString
    else if (isInString) continue
    else if ("{[".includes(token) && depth++ === 0) start = index
    else if ("}]".includes(token) && depth > 0 && --depth === 0) found.push([start, index + 1])
  }
  return depth > 0 ? [...found, [start, text.length]] : found
}

/**
 * What is meant as JSON among words, whether or not it parses. That is not "{name}" or a link. "[1]" may be a footnote,
 * so it counts only where it stands apart and nothing else does.
 */
const valuesIn = (text: string): Array<string> => {
  const all = bracketsIn(text).map(([start, end]) => ({
    value: text.slice(start, end),
    standsApart:
      /(^|[:\n]) *$/.test(text.slice(Math.max(0, start - 9), start)) && /^\.? *(\r?\n|$)/.test(text.slice(end, end + 9))
  }))
  const sure = all.filter(({ value }) => /^\{[^:]*:|^\[\s*["{]/.test(value))
  const meant = sure.length > 0 ? sure : all.filter(({ value, standsApart }) => standsApart && isJson(value))
  return meant.map(({ value }) => value)
}

/** Whether two values may be answers to the same question. */
const areRivals = (json: string, other: string): boolean => {
  const [value, rival] = [parse(json), parse(other)]
  return !Predicate.isObject(value) || !Predicate.isObject(rival) || Object.keys(rival).some((key) => key in value)
}

/** The one JSON value in a text: all of it, its only fenced block, or what stands among its words. */
const jsonIn = (text: string): string | undefined => {
  if (isJson(text)) return text
  const pieces = text.split("```")
  const blocks = pieces.filter((_, at) => at % 2 === 1).map((block) => block.replace(/^json\w*/i, "").trim())
  const [fenced, loose] = [blocks.filter(isJson), valuesIn(text)]
  const [only, ...others] = new Set(fenced.length > 0 ? fenced : loose)
  if (only === undefined || others.length > 0 || !isJson(only)) return undefined
  return loose.some((other) => other !== only && areRivals(only, other)) ? undefined : only
}

/** What is inside a call of the tool that was written out as text, a wrapper of one key, or a second encoding. */
const unwrapped = (json: string, tool: string): string | undefined => {
  const value = parse(json)
  if (Predicate.isString(value) && isJson(value)) return value
  if (Array.isArray(value) && value.length === 1 && Predicate.isObject(value[0])) return JSON.stringify(value[0])
  if (!Predicate.isObject(value)) return undefined
  if (value["type"] === "function" && "function" in value) return JSON.stringify(value["function"])
  const keys = Object.keys(value)
  const wrappers = [
    "arguments",
    "parameters",
    "input",
    ...(keys.length === 1 ? [tool, "value", "answer", "result"] : [])
  ]
  const isCall = value["name"] === tool || value["name"] === `functions.${tool}`
  const key = keys.length === 1 || isCall ? wrappers.find((key) => keys.includes(key)) : undefined
  return key && JSON.stringify(value[key])
}

/** A value, and then what each of its wrappers holds. The most is a list of calls whose arguments are encoded. */
const layersOf = (json: string | undefined, tool: string, depth = 4): Array<string> =>
  json === undefined ? [] : [json, ...(depth > 0 ? layersOf(unwrapped(json, tool), tool, depth - 1) : [])]

/** A single word without its emphasis and full stop, as it is and in lower case. */
const plainWords = (text: string): Array<string> => {
  const word = text.length < 100 && /^(?:```\w*\n|[*`"]*)([\p{L}\p{N}_-]+)\.?\n?[*`"]*\.?$/u.exec(text)?.[1]
  return word ? [word, word.toLowerCase()] : []
}

/** Some chat templates open the thinking for the model, so that only its end shows. In a sentence, the tag is a word. */
const endOfThought = /(?<![ `])<\/think>|<\/think>\n/

/**
 * The arguments of the answer tool that a text may stand for, the likeliest first. Where the schema is no object, the
 * tool takes the answer as `value`, and bare words may be that answer.
 */
export const readingsOf = (reply: string, tool: string, isObject: boolean): ReadonlyArray<string> => {
  const text = (isJson(reply) ? reply : reply.split(endOfThought).at(-1)!).trim()
  if (text === "") return []
  const json = jsonIn(text)
  const forms = layersOf(json, tool)
  if (isObject) return forms.length > 0 ? forms : [text]
  const asValue = (value: string) => `{"value":${value}}`
  const said = Predicate.isObjectOrArray(parse(text)) ? [] : [text, ...plainWords(text)]
  const words = said.map((words) => asValue(JSON.stringify(words)))
  const [wrapped, values] = [forms.filter((form) => Predicate.hasProperty(parse(form), "value")), forms.map(asValue)]
  if (json === undefined) return words
  // Where any text will do, one that merely quotes some JSON is the answer as a whole.
  const [before, after] = text.split(json).map((part) => part.replace(/```(json)?/gi, "").trim())
  if (after && !text.includes(tool)) return [...words, ...wrapped, ...values]
  return before || after ? [...wrapped, ...words, ...values] : [...wrapped, ...values, ...words]
}
