import { execFile } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it, onTestFinished } from "vitest"
import { pages, root } from "../../../docs/test/pages.ts"
import { generated } from "./generated.ts"

const types = `
const helper = (tx: Prisma.TransactionClient) => tx.account.count()
export const counted: Effect.Effect<number, unknown, unknown> = Db.use(helper)
const Extended = PrismaDb.make((adapter) =>
  new PrismaClient({ adapter }).$extends({ result: { account: { rich: { compute: ({ credit }) => credit > 9 } } } })
)
export const rich: Effect.Effect<boolean, unknown, unknown> = Extended.use(
  async (db) => (await db.account.findFirstOrThrow()).rich
)
// @ts-expect-error There is no such model.
Db.use((db) => db.invoice.count())`

it.skipIf(!generated)(
  "the manual's code compiles, runs and prints what it says, and db has the client's types",
  async () => {
    const { code, outputs } = pages.find(({ name }) => name === "prisma.md")!
    const folder = mkdtempSync(join(root, "scratchpad/prisma-"))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const client = "../../packages/prisma/test/client/generated/"
    writeFileSync(join(folder, "main.ts"), (code + types).replaceAll("./generated/", client))
    writeFileSync(
      join(folder, "tsconfig.json"),
      JSON.stringify({ extends: "../../tsconfig.json", include: ["main.ts"] })
    )
    const run = (program: string, ...args: Array<string>) =>
      promisify(execFile)(join(root, "node_modules/.bin", program), args, { cwd: folder }).then(
        ({ stdout }) => stdout,
        ({ stdout, stderr }) => stdout + stderr
      )
    expect(await run("tsc")).toBe("")
    expect(await run("tsx", "--liftoff-only", "-C", "spec-agents-source", "main.ts")).toBe(outputs.join(""))
  }
)
