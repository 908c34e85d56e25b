import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Layer, Stream } from "effect"
import { afterAll, describe, expect, it } from "vitest"
import { run } from "./running.ts"
import { shop } from "./shop.ts"

const app = shop()
const folder = mkdtempSync(join(tmpdir(), "cli-call-"))
afterAll(() => rmSync(folder, { recursive: true }))

const answer = async (args: string | ReadonlyArray<string>, input?: unknown, env?: object) =>
  JSON.parse((await run(app, [...(typeof args === "string" ? args.split(" ") : args), "--json"], input, env)).out)

const fromFile = (content: string | Buffer) => {
  writeFileSync(join(folder, "arguments.json"), content)
  return answer(["call", "quote", join(folder, "arguments.json")])
}

it.each([
  [0, "get_order --id 1 --as ada", undefined],
  [1, "cancel_order --id 6 --as ada", "internal"],
  [2, "get_order --idd 1 --as ada", "usage"],
  [3, "get_order --id x --as ada", "invalid_arguments"],
  [4, "get_order --id 1", "unauthenticated"],
  [5, "get_order --id 1 --as bo", "not_permitted"],
  [6, "refund_order --id 1 --as ada", "approval_required"],
  [7, "get_order --id 9 --as ada", "not_found"],
  [7, "get_ordr --as ada", "not_found"],
  [7, "get_ordr --id 1 --as ada", "not_found"],
  [7, "--as ada get_ordr --id 1", "not_found"],
  [2, "--id 1 get_order", "usage"],
  [8, "cancel_order --id 3 --as ada", "conflict"],
  [9, "cancel_order --id 2 --as ada", "already_shipped"],
  [9, "cancel_order --id 5 --as ada", "on_hold"]
])("exits with %i for %s", async (exitCode, args, code) => {
  const [forPrograms, forPeople] = [await run(app, `call ${args} --json`), await run(app, `call ${args}`)]
  expect([forPrograms.code, forPeople.code]).toEqual([exitCode, exitCode])
  expect(JSON.parse(forPrograms.out).error?.code).toBe(code)
  if (code) expect(forPeople).toMatchObject({ out: "", errors: expect.stringContaining(`${code}: `) })
})

it("a defect's cause goes to the log, and not into the result", async () => {
  const { out, errors } = await run(app, "call cancel_order --id 6 --as ada --json")
  expect([out.includes("hunter2"), errors.includes("hunter2")]).toEqual([false, true])
})

describe("the caller", () => {
  it("is an id, JSON or a token, from a flag or the environment", async () => {
    expect(await answer("call get_order --id 2 --as ada")).not.toHaveProperty("margin")
    expect(await answer('call get_order --id 2 --as {"id":"x","role":"staff"}')).toHaveProperty("margin", 7)
    expect(await answer("call --token staff get_order --id 2")).toHaveProperty("margin", 7)
    expect(await answer("call get_order --id 2", "", { SPEC_AGENTS_TOKEN: "staff" })).toHaveProperty("margin", 7)
    expect(await answer("call get_order --id 2 --as ada", "", { SPEC_AGENTS_TOKEN: "staff" })).not.toHaveProperty(
      "margin"
    )
  })

  it("is told how to sign in", async () => {
    expect((await run(app, "call get_order --id 1")).errors).toMatch(/--as ID or --token/)
  })

  it("is refused with an unknown token, even by an unrestricted spec", async () => {
    expect((await answer("call quote --token nobody")).error.code).toBe("unauthenticated")
  })

  it.each([[""], ["{id:ada}"], ['{"role":"staff"}'], ['{"id":5}'], [`'{"id":"ada"}'`], ["ada", "--token", "bo"]])(
    "is never guessed from --as %s",
    async (...given) => expect((await answer(["call", "quote", "--as", ...given])).error.code).toBe("usage")
  )
})

describe("flags", () => {
  it("are read by their argument's schema", async () => {
    const flags =
      '--full-name 007 --count -3 --gift --speed FAST --tags a --lines {"sku":"s","quantity":1} --arg-token t'
    expect(await answer(`call quote ${flags}`)).toEqual({
      full_name: "007",
      count: -3,
      gift: true,
      speed: "fast",
      tags: ["a"],
      lines: [{ sku: "s", quantity: 1 }],
      token: "t"
    })
    expect(await answer("call quote --full_name= --gift false --tags a --tags b")).toEqual({
      full_name: "",
      gift: false,
      tags: ["a", "b"]
    })
    expect(await answer('call quote --tags ["a","b"]')).toEqual({ tags: ["a", "b"] })
    expect((await answer("call list_orders --as ada --ordering=-id --limit 1")).items[0].id).toBe(6)
  })

  it.each(["[urgent] fix", "[", "[a]", '{"a":1}'])("take %s as one item, since it is no JSON array", async (tag) => {
    expect(await answer(["call", "quote", "--tags", tag])).toEqual({ tags: [tag] })
  })

  it("go on top of JSON", async () => {
    expect(await answer('call quote {"count":1,"gift":true} --count 2')).toEqual({ count: 2, gift: true })
  })

  it("are in the spec's help", async () => {
    expect((await run(app, "call quote --help")).out).toMatch(/--full_name.*Whom it is for[^]*--speed slow\|fast/)
  })
})

describe("a JSON file", () => {
  const text = '{\n  "full_name": "Zoë",\n  "count": 2\n}\n'

  it.each([text, `\ufeff${text}`, text.replaceAll("\n", "\r\n")])("is read as editors save it: %j", async (content) => {
    expect(await fromFile(content)).toEqual({ full_name: "Zoë", count: 2 })
    expect(await answer("call quote -", content)).toEqual({ full_name: "Zoë", count: 2 })
  })

  it("is read as PowerShell saves it, in marked UTF-16", async () => {
    expect(await fromFile(Buffer.from(`\ufeff${text}`, "utf16le"))).toEqual({ full_name: "Zoë", count: 2 })
  })

  it.each([
    [/not UTF-8/, Buffer.from(text, "latin1")],
    [/line 3.*comments/, text.replace('"count"', '// two\n"count"')],
    [/line 4.*trailing commas/, text.replace("2", "2,")],
    [/is empty/, "\n"],
    [/Expected an object/, "[]"]
  ])("is refused with its cause: %s", async (cause, content) => {
    expect((await fromFile(content)).error).toMatchObject({
      code: "invalid_arguments",
      message: expect.stringMatching(cause)
    })
  })

  it("that is missing or a folder is named", async () => {
    expect((await answer("call quote id=1")).error.message).toMatch(/no file id=1.*--name value/)
    expect((await answer("call quote [id].json")).error.message).toMatch(/no file \[id]\.json/)
    expect((await answer("call quote {count:1}")).error.message).toMatch(/not JSON/)
    expect((await answer(["call", "quote", folder])).error.message).toMatch(/could not be read.*directory/)
  })
})

it("endless input is refused at the app's limit, before the app starts", async () => {
  const endless = Stream.forever(Stream.succeed(Buffer.alloc(65536, " ")))
  expect((await answer("call quote -", endless)).error).toEqual({
    code: "too_large",
    message: "Standard input is over 1048576 bytes."
  })
  const strict = shop({ argumentLimits: { maxBytes: 10 }, layer: Layer.effectDiscard(Effect.die("started")) })
  expect(await run(strict, "call quote -", endless)).toMatchObject({
    code: 3,
    errors: expect.stringContaining("over 10 bytes")
  })
})

it("an app may raise the limit", async () => {
  const note = "n".repeat(2_000_000)
  const { out } = await run(shop({ argumentLimits: { maxBytes: 3_000_000 } }), "call quote -", JSON.stringify({ note }))
  expect(JSON.parse(out).note).toHaveLength(note.length)
})

it("deeply nested input is refused", async () => {
  const { error } = await answer("call quote -", `{"tags":${"[".repeat(200_000)}${"]".repeat(200_000)}}`)
  expect(error).toMatchObject({ code: "invalid_arguments", message: expect.stringContaining("32") })
})

it("no control character reaches the terminal, and JSON keeps its value", async () => {
  const hostile = "\u001b]0;x\u0007\u009b2J\r\u007f\u202e"
  const shown = await run(app, "call quote -", JSON.stringify({ note: hostile }))
  const refused = await run(app, "call quote -", JSON.stringify({ [hostile]: 1 }))
  expect(JSON.parse(shown.out).note).toBe(hostile)
  expect(refused.errors).toContain("Unknown key")
  expect(shown.out + refused.errors).toMatch(/^[ -~\n]+$/)
})
