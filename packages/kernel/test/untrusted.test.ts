import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import { FieldMarking, Permission, SelectorSpec } from "effect-spec-agents"
import { z } from "zod"

const { untrusted, trusted, handle, format } = FieldMarking
const Text = untrusted(Schema.String)

const fieldsIn = (presenter, output, isStrict = false, more = { kind: "one" }) =>
  SelectorSpec()("read", { description: "A row.", presenter, ...more })
    .selector(() => undefined)
    .permissions(Permission.SignedIn)
    .definition.output.untrustedIn(output, isStrict)

const Tree = Schema.Struct({ text: Schema.optionalKey(Text), replies: Schema.Array(Schema.suspend(() => Tree)) })
const Said = Schema.Union([
  Schema.Struct({ by: Schema.Literal("staff"), text: Schema.String }),
  Schema.Struct({ by: Schema.Literal("customer"), text: Text })
])

it.each([
  ["a field", Text, "Hi", ["it"]],
  ["an empty field", Text, "", []],
  ["null", untrusted(Schema.NullOr(Schema.String)), null, []],
  ["a member of a union", Schema.NullOr(Text), "Hi", ["it"]],
  ["a list", Schema.Array(Text), ["", "Hi"], ["it.*"]],
  ["an empty list", untrusted(Schema.Array(Schema.String)), [], []],
  ["a whole object", untrusted(Schema.Struct({ a: Schema.String, b: Schema.Int })), { a: "", b: 1 }, ["it.b"]],
  ["any JSON", untrusted(Schema.Json), { a: 1 }, ["it"]],
  ["a record's values", Schema.Record(Schema.String, Text), { a: "Hi" }, ["it.*"]],
  ["a record's keys", Schema.Record(Text, Schema.Int), { Hi: 1 }, ["it"]],
  ["a recursive row", Tree, { replies: [{ text: "Hi", replies: [] }] }, ["it.replies.*.text"]],
  ["the trusted member of a union", Said, { by: "staff", text: "Hi" }, []],
  ["its other member", Said, { by: "customer", text: "Hi" }, ["it.text"]],
  ["a formatted row", Schema.Struct({ a: Text }).pipe(format(({ a }) => a)), "Hi", ["it"]],
  ["an unmarked field", Schema.String, "Hi", []]
])("untrusted text is found by its marking: %s", (_, field, value, found) => {
  expect(fieldsIn(Schema.Struct({ it: field }), { it: value })).toEqual(found)
})

it("a zod field is marked through its metadata", () => {
  const Row = z.object({ id: z.uuid(), at: z.iso.date(), body: z.string().meta(FieldMarking.meta("untrusted")) })
  for (const isStrict of [false, true])
    expect(fieldsIn(Row, { id: crypto.randomUUID(), at: "2026-01-01", body: "Hi" }, isStrict)).toEqual(["body"])
})

it("strictly, free text alone is untrusted, unless it is marked as trusted", () => {
  const Row = Schema.Struct({
    id: handle(Schema.String),
    status: Schema.Literals(["open"]),
    at: Schema.Date,
    big: Schema.BigInt,
    cents: Schema.Int.pipe(format(String)),
    own: trusted(Schema.Struct({ sku: Schema.String, review: Text })),
    note: Schema.String
  })
  const own = { sku: "a", review: "Hi" }
  const row = { id: "1", status: "open", at: "2026-01-01T00:00:00.000Z", big: "1", cents: "1", own, note: "Hi" }
  const page = { items: [row], hasNext: true, nextCursor: "abc" }
  expect(fieldsIn(Row, page, true, { kind: "list", paging: "cursor" })).toEqual(["items.*.own.review", "items.*.note"])
})

it.each([
  ["at any depth", Schema.Struct({ id: Schema.Int, thread: Tree, tags: Schema.Array(Text) }), ["tags", "text"]],
  ["of zod", z.object({ note: z.string().meta(FieldMarking.meta("untrusted")).nullable() }), ["note"]]
])("the definition names the marks %s", (_, presenter, names) => {
  const { definition } = SelectorSpec()("read", { description: "A row.", kind: "one", presenter })
    .selector(() => undefined)
    .permissions(Permission.SignedIn)
  expect(definition.output.marked.untrusted.toSorted()).toEqual(names)
})
