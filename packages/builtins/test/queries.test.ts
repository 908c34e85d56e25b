import { expect, it } from "vitest"
import { QueryTools } from "effect-spec-agents/builtins"
import { answer, refusal } from "./calling.ts"

const tools = QueryTools.make({ searchTimeout: "30 seconds" })
const items = [
  { name: "tea", price: 4, tags: ["hot"] },
  { name: "it's", price: 12 },
  { name: "jam", price: null }
]
const json = JSON.stringify({ items, "a.b": { größe: 1 } })

it.each([
  ["$.items[0].name", ["tea"]],
  ["items.1.price", [12]],
  [".items[].name", ["tea", "it's", "jam"]],
  ["$.items[-1].price", [null]],
  ["$.items[1:].name", ["it's", "jam"]],
  ["$['a.b'].größe", [1]],
  ["$..price", [4, 12, null]],
  ["$..[0]", [items[0], "hot"]],
  ["$.items[?(@.price < 10)].name", ["tea"]],
  ["$.items[?@.price>=12].name", ["it's"]],
  ["$.items[?(@.name == 'it\\'s')].price", [12]],
  ["$.items[?(@.tags)].name", ["tea"]],
  ["$.items[?(@.price > 4.5)].name", ["it's"]],
  ["$['a.b'].$ref", []],
  ["$.constructor", []]
])("a path selects values in document order: %s", async (path, matches) => {
  expect(await answer(tools, "query_json", { json, path })).toEqual({ total: matches.length, matches })
})

it("an id that a double would alter keeps its digits", async () => {
  const args = { json: '[{"id":9007199254740993},{"id":9007199254740992}]', path: "$[?(@.id == 9007199254740993)].id" }
  expect(await answer(tools, "query_json", args)).toEqual({ total: 1, matches: ["9007199254740993"] })
})

it.each([
  ["Expected JSON", "{a:1}", "$"],
  ["Cannot read", json, "$.items[?(@.a == 1 && @.b == 2)]"],
  ["one comparison", json, "$.items[?match(@.name, '(a+)+b')]"],
  ["one comparison", json, "$.items[?$..price]"],
  ["one comparison", json, "$.items[?@..price]"],
  ["one comparison", json, "$.items[?@.name == @.price]"],
  ["one comparison", json, "$.items[?@.a,?@.b]"],
  ["Cannot read", json, "$.items[?(process.exit())]"],
  ["Cannot read", json, "$.items[0"],
  ["64 deep", "[".repeat(65) + "]".repeat(65), "$"],
  ["too many values", "[".repeat(60) + "]".repeat(60), `$${"..*".repeat(20)}`]
])("a query that cannot be answered is refused: %s", async (cause, json, path) => {
  expect(await answer(tools, "query_json", { json, path })).toEqual(refusal("invalid_arguments", cause))
})

it("a search gives lines and groups, and takes needless escapes", async () => {
  const args = { text: "Zoë-1\r\n\r\nÅSA-22", pattern: "^(\\p{L}+)\\-(x)?\\d+$" }
  expect((await answer(tools, "search_text", args)).matches).toEqual([
    { line: 1, match: "Zoë-1", groups: ["Zoë", null] },
    { line: 3, match: "ÅSA-22", groups: ["ÅSA", null] }
  ])
})

it("all matches are counted, and the first hundred listed", async () => {
  const args = { text: "C++ ".repeat(500), pattern: "c++", ignoreCase: true }
  expect(await answer(tools, "search_text", args)).toEqual(refusal("invalid_arguments", "Nothing to repeat"))
  expect(await answer(tools, "search_text", { ...args, literal: true })).toMatchObject({
    total: 500,
    matches: { length: 100 }
  })
})

it("a pattern that would never finish is stopped, and frees its thread", async () => {
  const [hasty, args] = [QueryTools.make({ searchTimeout: 200 }), { text: `${"a".repeat(60)}!`, pattern: "(a+)+$" }]
  const results = await Promise.all([1, 2, 3].map(() => answer(hasty, "search_text", args)))
  expect(results).toEqual(Array(3).fill(refusal("pattern_too_costly")))
})
