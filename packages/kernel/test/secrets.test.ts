import { inspect } from "node:util"
import { expect, it } from "@effect/vitest"
import { Cause, Effect, Layer, Redacted, Schema } from "effect"
import { dispatch, FieldMarking, Principal, Refusal, ServiceSpec, Transactor, Unrestricted } from "effect-spec-agents"
import { Arguments } from "#kernel"

const word = "hunter2-Xyzzy"
const Secret = FieldMarking.secret(Schema.String)
const compile = <Fields extends Schema.Struct.Fields>(fields: Fields) => Arguments.make("t", Schema.Struct(fields))
const login = compile({ user: Schema.String, tries: Schema.optionalKey(Schema.Int), password: Secret })
const everything = (cause: Cause.Cause<unknown>) =>
  Cause.pretty(cause) + JSON.stringify(cause) + inspect(cause.reasons, { depth: 20, showHidden: true })
const causeOf = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.flip(Effect.sandbox(effect))

class Card extends Schema.Class<Card>("Card")({ name: Schema.String, key: Schema.Redacted(Schema.String) }) {}
interface Tree {
  readonly key: string
  readonly next?: Tree
}
const Tree: Schema.Codec<Tree> = Schema.Struct({ key: Secret, next: Schema.optionalKey(Schema.suspend(() => Tree)) })

it.each<readonly [string, Schema.Top, unknown, unknown]>([
  ["a checked field", Secret.check(Schema.isMinLength(3)), word, "[secret]"],
  ["an optional field", Schema.optional(Schema.NullOr(Secret)), word, "[secret]"],
  ["a Redacted", Schema.Redacted(Schema.String), word, "[secret]"],
  ["a RedactedFromValue", Schema.RedactedFromValue(Schema.Int), 1234, "[secret]"],
  ["a whole object", FieldMarking.secret(Schema.Struct({ a: Schema.String })), { a: word }, "[secret]"],
  ["an array", Schema.Array(Secret), [word], ["[secret]"]],
  ["a tuple", Schema.Tuple([Schema.String, Secret]), ["a", word], ["a", "[secret]"]],
  ["a record", Schema.Record(Schema.String, Secret), { a: word }, { a: "[secret]" }],
  ["a record's keys", Schema.Record(Secret, Schema.Int), { [word]: 1 }, "[secret]"],
  ["a class", Card, { name: "a", key: word }, { name: "a", key: "[secret]" }],
  ["a class's instance", Card, new Card({ name: "a", key: Redacted.make(word) }), { name: "a", key: "[secret]" }],
  ["a recursive schema", Tree, { key: word, next: { key: word } }, { key: "[secret]", next: { key: "[secret]" } }],
  [
    "one member of a union",
    Schema.Union([Schema.Struct({ key: Schema.String }), Tree]),
    { key: word },
    { key: "[secret]" }
  ],
  ["a transformation", Schema.fromJsonString(Tree), JSON.stringify({ key: word }), "[secret]"],
  ["nested JSON text", Tree, JSON.stringify({ key: word }), { key: "[secret]" }]
])("a secret is masked in %s, and its neighbours are not", (_, schema, sent, shown) => {
  expect(compile({ id: Schema.Int, value: schema }).mask({ id: 1, value: sent })).toEqual({ id: 1, value: shown })
})

it.each<readonly [string, unknown, unknown]>([
  ["JSON text", JSON.stringify({ user: "ada", password: word }), { user: "ada", password: "[secret]" }],
  ["broken JSON text", `{"user": "ada", "password": ${word}}`, "[secret]"],
  ["text that was encoded twice", JSON.stringify(JSON.stringify({ password: word })), "[secret]"],
  ["a list of values", ["ada", word], "[secret]"],
  ["a wrong type", { password: { value: word } }, { password: "[secret]" }],
  ["a misspelt key", { user: "ada", pasword: word }, { user: "ada", pasword: "[secret]" }],
  ["a wrapper", { input: { password: word } }, { input: "[secret]" }],
  ["another field's place", { user: { password: word }, tries: word }, { user: "[secret]", tries: "[secret]" }],
  ["oversized input", { user: "a".repeat(2 ** 20), password: word }, "[too large]"],
  ["deep text", `{"user":${"[".repeat(9999)}"${word}"${"]".repeat(9999)}}`, "[too large]"]
])("neither the mask nor the refusal shows a secret that arrives in %s", async (_, sent, shown) => {
  expect(login.mask(sent)).toEqual(shown)
  const exit = await Effect.runPromiseExit(login.decode(sent))
  if (exit._tag === "Failure") expect(everything(exit.cause)).not.toContain("hunter")
})

it("arguments without secrets are shown as they came, as JSON", () => {
  const { mask } = compile({ id: Schema.BigInt })
  expect([mask({ id: 5n, stray: "x" }), mask('{"id": "5"}'), mask("{oops"), mask(undefined)]).toEqual([
    { id: "5", stray: "x" },
    { id: "5" },
    "{oops",
    {}
  ])
})

it.effect("a check's own message and a fault's path do not quote a secret", () =>
  Effect.gen(function* () {
    const input = compile({
      password: Secret.check(Schema.makeFilter((text) => `${text.toUpperCase()} is too weak`)),
      keys: FieldMarking.secret(Schema.Record(Schema.String, Schema.Int)),
      text: Schema.fromJsonString(Tree)
    })
    const cause = yield* causeOf(input.decode({ password: word, keys: { [word]: "many" }, text: `{"key": ${word}x}` }))
    expect(everything(cause).toLowerCase()).not.toContain("hunter")
    expect(Cause.squash(cause)).toMatchObject({
      issues: [{ path: ["keys"] }, { path: ["password"], message: "[secret] is too weak." }, { path: ["text"] }]
    })
  })
)

class Rejected extends Schema.TaggedError<Rejected>()("Rejected", { message: Schema.String, key: Schema.String }) {}

class Connect extends ServiceSpec<Connect>()("connect", {
  description: "Connect.",
  bulk: true,
  reads: { key: Schema.Redacted(Schema.String), token: Secret, die: Schema.Boolean },
  serverArguments: { bound: { token: () => "hunter3 of the server" } },
  errors: [Rejected]
})
  .permissions(Unrestricted)
  .service(({ args }) => {
    const key = Redacted.value(args.key)
    return args.die
      ? Effect.die(new Error("The query failed", { cause: new Error(`/v1?token=${encodeURIComponent(args.token)}`) }))
      : Effect.fail(new Rejected({ message: `${key} was rejected.`, key }))
  }) {}

it.effect("a service's errors and defects lose the secrets and keep the rest", () =>
  Effect.gen(function* () {
    const refused = yield* causeOf(dispatch(Connect, { items: [{ key: word, die: false }] }))
    const died = yield* causeOf(dispatch(Connect, { items: [{ key: Redacted.make(word), die: true }] }))
    expect(everything(refused) + everything(died)).not.toContain("hunter")
    expect(Cause.pretty(died)).toContain("/v1?token=[secret]")
    expect(Refusal.fromError(Cause.squash(refused), [Rejected]).error).toMatchObject({
      code: "rejected",
      message: "[secret] was rejected.",
      issues: [{ path: ["items", 0] }]
    })
    expect(Connect.definition.mask({ items: [{ key: word, die: true }] })).toEqual({
      items: [{ key: "[secret]", die: true }]
    })
  }).pipe(Effect.provide([Layer.provide(Connect.layer, Transactor.layerNone), Principal.layer({ id: "ada" })]))
)

it.effect("a secret is taken out of what a schema's own check throws", () =>
  Effect.gen(function* () {
    const pin = Secret.check(Schema.makeFilter((text) => BigInt(text) > 0n))
    const cause = yield* causeOf(compile({ pin }).decode({ pin: word }))
    expect(everything(cause)).not.toContain("hunter")
    expect(Cause.pretty(cause)).toContain("Cannot convert [secret] to a BigInt")
  })
)
