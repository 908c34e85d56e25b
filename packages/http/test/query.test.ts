import { afterAll, expect, it } from "@effect/vitest"
import { Layer } from "effect"
import { HttpRouter } from "effect/http"
import { SpecsApi } from "effect-spec-agents/http"
import { services, specs } from "./shop.ts"

const { handler, dispose } = HttpRouter.toWebHandler(Layer.provide(SpecsApi.layer(specs), services), {
  disableLogger: true
})
afterAll(dispose)
const echo = async (query: string) => (await handler(new Request(`http://localhost/specs/echo?${query}`))).json()

it.each([
  ["", {}],
  ["text=a+b%2Bc=d&flag=true&count=5&", { text: "a b+c=d", flag: true, count: 5 }],
  ["text=", { text: "" }],
  ["text=[1]", { text: "[1]" }],
  ["count=null&note=null", { count: null, note: "null" }],
  ["since=2030-01-31T09:30:00+02:00", { since: "2030-01-31T07:30:00.000Z" }],
  ["tags=a", { tags: ["a"] }],
  ["tags=a&tags=b", { tags: ["a", "b"] }],
  ["tags[]=a&tags%5B%5D=b", { tags: ["a", "b"] }],
  ["tags[1]=b&tags[0]=a", { tags: ["a", "b"] }],
  ['tags=["a","b"]', { tags: ["a", "b"] }],
  ["tags=[draft]", { tags: ["[draft]"] }],
  ["tags=Portland, OR", { tags: ["Portland, OR"] }],
  ["ids=1,2&ids=3&sizes=s,%20M", { ids: [1, 2, 3], sizes: ["s", "m"] }],
  ["ids=", { ids: [] }],
  ["range[from]=1&range.to=2", { range: { from: 1, to: 2 } }],
  ['range={"from":1}', { range: { from: 1 } }],
  ["lines[0][sku]=a&lines[0].ids=1,2&lines.1.sku=b", { lines: [{ sku: "a", ids: [1, 2] }, { sku: "b" }] }],
  ['lines={"sku":"a","ids":[1,2]}', { lines: [{ sku: "a", ids: [1, 2] }] }],
  ["labels[app.kind]=x&labels[0]=y", { labels: { "app.kind": "x", 0: "y" } }],
  ["tree[name]=a&tree[children][0][name]=b", { tree: { name: "a", children: [{ name: "b" }] } }],
  ["a.b=1", { "a.b": 1 }]
])("?%s is read as it was meant", async (query, args) => expect(await echo(query)).toEqual(args))

it.each([
  ["text=a&text=b", "text: Expected a string."],
  ["count=", "count: Expected an integer."],
  ["count=9007199254740993", "count: Too large"],
  ["txet=a", 'Did you mean "text"?'],
  ["text=100%", 'text: The query string is not percent-encoded UTF-8; write "%" as "%25".'],
  ["text=%FF", "not percent-encoded UTF-8"],
  ["text=%00", "NUL"],
  ["tags[999999999]=a", "tags[0]: Missing. Number the items from 0"],
  ["lines[][sku]=a", "lines: Number the items"],
  ["range=1&range[from]=1", "range: Given both whole and in parts"],
  ["__proto__[x]=1", "Unknown key"],
  ["labels[__proto__]=x", "This key is not allowed"]
])("?%s is refused with the cause", async (query, message) =>
  expect((await echo(query)).error).toMatchObject({
    code: "invalid_arguments",
    message: expect.stringContaining(message)
  })
)

it("a query string past a limit is refused", async () => {
  const queries = [
    `tree${"[a]".repeat(1e5)}=1`,
    `ids=${"1,".repeat(2000)}1`,
    `text=${"x".repeat(2 ** 20)}`,
    `${"[".repeat(5e5)}=1`
  ]
  const codes = await Promise.all(queries.map(async (query) => (await echo(query)).error.issues[0].code))
  expect(codes).toEqual(["too_deep", "too_many_items", "too_large", "unknown_key"])
})
