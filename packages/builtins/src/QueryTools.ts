import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { escape } from "effect/RegExp"
import * as Schema from "effect/Schema"
import { Tool, Toolset } from "effect-spec-agents/tools"
import { blaming, Fault } from "./internal/fault.ts"
import { readJson, select } from "./internal/jsonPath.ts"
import { search } from "./internal/search.ts"

export interface QueryToolsOptions {
  /** How long one search may take: 2 seconds, unless set. */
  readonly searchTimeout?: Duration.Input | undefined
}

const [mostMatches, mostCharacters, longestExcerpt] = [100, 24_000, 300]

/** The first items that fit in a result. One that is too large alone is left to the agent's own limit. */
const firstThatFit = <A>(items: ReadonlyArray<A>): ReadonlyArray<A> => {
  let size = 0
  const first = items.slice(0, mostMatches)
  const end = first.findIndex((item) => (size += JSON.stringify(item).length) > mostCharacters)
  return end === -1 ? first : first.slice(0, Math.max(1, end))
}

const total = Schema.Int.annotate({ description: "How many there are. Only the first are listed." })

const QueryJson = Tool.make("query_json", {
  description: "Select and count values in a JSON text.",
  parameters: {
    json: Schema.String.annotate({ description: "The JSON, as text." }),
    path: Schema.String.check(Schema.isMaxLength(300)).annotate({
      description: "JSONPath, such as $.items[0].name, $..id or $.items[?(@.price < 10)].name."
    })
  },
  success: Schema.Struct({ total, matches: Schema.Array(Schema.Json) }),
  readOnly: true,
  contained: true,
  trust: "trusted",
  handler: Effect.fnUntraced(function* ({ json, path }) {
    const root = yield* blaming("json", () => readJson(json.trim()))
    const values = yield* blaming("path", () => select(path, root))
    return { total: values.length, matches: firstThatFit(values) }
  })
})

/** Unicode mode reads `\p{L}` rightly, but refuses the needless escapes, such as `\-`, that models write. */
const compile = (source: string, flags: string): RegExp => {
  const plain = source.replace(/\\([^])/gu, (whole, it: string) =>
    /[\w^$\\.*+?()[\]{}|/]/.test(it) ? whole : `\\u{${it.codePointAt(0)!.toString(16)}}`
  )
  try {
    return new RegExp(plain, `${flags}u`)
  } catch (error) {
    throw new Fault(`Expected a JavaScript regular expression: ${(error as Error).message.split(": ").at(-1)}.`)
  }
}

const excerpt = (text: string) =>
  (text.length > longestExcerpt ? `${text.slice(0, longestExcerpt)}…` : text).toWellFormed()

/** The tools `query_json` and `search_text`. */
export const make = ({ searchTimeout = "2 seconds" }: QueryToolsOptions = {}): Toolset.Toolset => {
  const timeout = Duration.fromInputUnsafe(searchTimeout)
  const searchText = Tool.make("search_text", {
    description: "Find and count the places in a text that match a pattern.",
    parameters: {
      text: Schema.String,
      pattern: Schema.NonEmptyString.check(Schema.isMaxLength(1000)).annotate({
        description: "A JavaScript regular expression, without slashes or flags. ^ and $ match at each line."
      }),
      literal: Schema.optionalKey(Schema.Boolean.annotate({ description: "Take the pattern as plain text." })),
      ignoreCase: Schema.optionalKey(Schema.Boolean)
    },
    success: Schema.Struct({
      total,
      matches: Schema.Array(
        Schema.Struct({ line: Schema.Int, match: Schema.String, groups: Schema.Array(Schema.NullOr(Schema.String)) })
      )
    }),
    readOnly: true,
    contained: true,
    trust: "trusted",
    handler: Effect.fnUntraced(function* ({ text, pattern: source, literal, ignoreCase }) {
      const pattern = yield* blaming("pattern", () =>
        compile(literal ? escape(source) : source, ignoreCase ? "gim" : "gm")
      )
      const found = yield* search({ text, pattern, most: mostMatches, longest: longestExcerpt + 1 }, timeout)
      let [line, from] = [1, 0]
      const matches = found.matches.map(({ index, groups: [match = "", ...groups] }) => {
        for (; from < index; from++) if (text[from] === "\n") line++
        return { line, match: excerpt(match), groups: groups.map((it) => (it === undefined ? null : excerpt(it))) }
      })
      return { total: found.total, matches: firstThatFit(matches) }
    })
  })
  return Toolset.make("query-tools", [QueryJson, searchText])
}
