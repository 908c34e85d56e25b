import * as Fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { FileTools } from "effect-spec-agents/builtins"
import { answer, refusal } from "./calling.ts"

const top = Fs.mkdtempSync(join(tmpdir(), "file-tools-"))
afterAll(() => Fs.rmSync(top, { recursive: true }))

const [root, outside] = [join(top, "root"), join(top, "root-beside")]
for (const folder of [root, outside]) Fs.mkdirSync(folder)
const put = (name: string, content: string | Uint8Array) => Fs.writeFileSync(join(root, name), content)
Fs.writeFileSync(join(outside, "kept"), "kept")
put(".env", "KEY=1")
put("a.txt", "a")
const links = { out: outside, file: join(outside, "kept"), dangling: join(outside, "new"), loop: "loop", env: ".env" }
for (const [name, target] of Object.entries({ ...links, alias: "a.txt" })) Fs.symlinkSync(target, join(root, name))

const tools = FileTools.make({ root, write: true })

it("writing is offered only if asked for, and is destructive", () => {
  expect(FileTools.make({ root }).definitions.map(({ name }) => name)).toEqual(["read_file", "list_files"])
  expect(tools.definitions.filter((tool) => tool.destructive).map(({ name }) => name)).toEqual(["write_file"])
})

it("what a file holds is untrusted, and must not leave the app at its own bidding", () => {
  for (const tool of tools.definitions) expect(tool).toMatchObject({ trust: "untrusted", private: true })
})

it.each([
  ...Object.keys(links),
  "../root-beside/kept",
  join(outside, "kept"),
  "out/kept",
  "out/new/deep",
  "out/../a.txt",
  "dangling/x",
  ".env",
  ".git/config",
  "~/a.txt",
  "a.txt\n"
])("no tool leaves the root or reaches a hidden file: %j", async (path) => {
  for (const name of ["read_file", "list_files"])
    expect(await answer(tools, name, { path })).toEqual(refusal("path_not_allowed"))
  expect(await answer(tools, "write_file", { path, text: "x" })).toEqual(refusal("path_not_allowed"))
  expect(Fs.readdirSync(outside)).toEqual(["kept"])
  expect(Fs.readFileSync(join(outside, "kept"), "utf8")).toBe("kept")
})

it("links within the root are followed, and the root may be a link", async () => {
  Fs.symlinkSync(root, join(top, "linked"))
  const linked = FileTools.make({ root: join(top, "linked"), hidden: true })
  expect(await answer(linked, "read_file", { path: "alias" })).toEqual({ text: "a", size: 1 })
  expect(await answer(linked, "read_file", { path: join(root, ".env") })).toMatchObject({ text: "KEY=1" })
})

it("the parts of a file join up to its text, wherever a character is cut", async () => {
  const text = "añ€😀\uFEFF\r\n".repeat(5)
  put("parts.txt", `\uFEFF${text}`)
  for (const maxBytes of [4, 5, 6, 7]) {
    let joined = ""
    for (let offset: unknown = 0; offset !== undefined;) {
      const part = await answer(FileTools.make({ root, maxBytes }), "read_file", { path: "parts.txt", offset })
      joined += part.text
      offset = part.next
    }
    expect(joined).toBe(text)
  }
})

it("a file too large to hold can be read", async () => {
  put("huge.log", "x".repeat(40_000))
  Fs.truncateSync(join(root, "huge.log"), 5 * 2 ** 30)
  expect(await answer(tools, "read_file", { path: "huge.log" })).toMatchObject({ size: 5 * 2 ** 30, next: 32_000 })
})

it("what cannot be read is refused with the cause, and without the server's path", async () => {
  put("latin.txt", Buffer.from("café!", "latin1"))
  put("wide.txt", Buffer.from("text", "utf16le"))
  const paths = ["latin.txt", "wide.txt", "nothing", ".", "a.txt/b"]
  const results = await Promise.all(paths.map((path) => answer(tools, "read_file", { path })))
  expect(results.map(({ code }) => code)).toEqual(["not_text", "not_text", "not_found", "not_a_file", "not_a_folder"])
  expect(JSON.stringify(results)).not.toContain(top)
})

it("a long listing comes in parts, by name, without hidden files", async () => {
  Fs.mkdirSync(join(root, "many"))
  const names = Array.from({ length: 450 }, (_, at) => `f${at}`).sort()
  for (const name of [".hidden", ...names]) put(`many/${name}`, "")
  const listed: Array<unknown> = []
  for (let after: unknown = ""; after !== undefined;) {
    const part = await answer(tools, "list_files", { path: "many", after })
    listed.push(part.entries)
    after = part.next
  }
  expect(listed).toHaveLength(3)
  expect(listed.flat()).toEqual(names.map((name) => ({ name, type: "file" })))
})

it("a write makes folders, keeps permissions, and leaves a hard link's other name alone", async () => {
  expect(await answer(tools, "write_file", { path: "x/y/z.txt", text: "é" })).toEqual({ created: true })
  expect(Fs.readdirSync(join(root, "x/y"))).toEqual(["z.txt"])
  Fs.linkSync(join(outside, "kept"), join(root, "hard"))
  Fs.chmodSync(join(root, "hard"), 0o640)
  expect(await answer(tools, "write_file", { path: "hard", text: "new" })).toEqual({ created: false })
  expect([join(root, "hard"), join(outside, "kept")].map((it) => Fs.readFileSync(it, "utf8"))).toEqual(["new", "kept"])
  expect(Fs.statSync(join(root, "hard")).mode & 0o777).toBe(0o640)
})
