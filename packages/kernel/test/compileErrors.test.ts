import { execFile } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"

const root = resolve(import.meta.dirname, "../../..")

const start = `import { Schema } from "effect"
import { Permission, Presenter, SelectorSpec, ServiceSpec } from "effect-spec-agents"
const options = { description: "A spec.", presenter: Schema.Struct({ loanId: Schema.Int }) }
const write = ServiceSpec<unknown>()("a", options).instance(() => ({ toolId: 1 }))
const read = SelectorSpec<unknown>()("a", { ...options, kind: "one" }).selector(() => ({ loanId: 1 }))
const IsOwner = Permission.row<{ ownerId: string }>(() => true)
const ToolOut = Schema.Struct({ toolId: Schema.Int })
const checked = write.permissions(Permission.row(({ instance }) => instance.toolId === 1))
`

const programs = {
  write: "write.permissions(IsOwner)",
  read: "read.permissions(IsOwner)",
  preview: "checked.preview()",
  ignoring: 'checked.preview({ ignore: ["id"] })',
  right: `checked.preview({ presenter: ToolOut, ignore: ["id"] })
    checked.preview({ presenter: Presenter.make(ToolOut, (row: { toolId: number }) => row) })`
}

it("the compiler says what is wrong with a check or a preview that does not suit the row", async () => {
  const folder = mkdtempSync(join(root, "scratchpad/mistakes-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  for (const [name, code] of Object.entries(programs)) writeFileSync(join(folder, `${name}.ts`), start + code)
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include: ["*.ts"] }))
  const { stdout } = await promisify(execFile)(join(root, "node_modules/.bin/tsc"), { cwd: folder }).catch((it) => it)
  const errorsIn = (name: string) => stdout.split(/\n(?=\S)/).filter((error: string) => error.startsWith(`${name}.ts`))

  for (const name of ["write", "read"]) {
    expect(errorsIn(name)).toEqual([expect.stringContaining("Property 'ownerId' is missing")])
  }
  for (const name of ["preview", "ignoring"]) {
    expect(errorsIn(name)).toEqual([expect.stringContaining("a preview shows the row that .instance finds")])
  }
  expect(errorsIn("right")).toEqual([])
})
