import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { findProvider } from "@pydantic/genai-prices"
import { Effect } from "effect"
import { tariffOf } from "#models"
import { pages, root } from "./pages.ts"

const sources = ["examples", "packages"]
  .flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((it) => join(folder, it))
  )
  .filter((path) => /\.(tsx?|md)$/.test(path) && !/\/(test|node_modules)\//.test(path))
  .map((path) => readFileSync(join(root, path), "utf8"))

const shown = [...pages.map(({ text }) => text), ...sources].flatMap(
  (text) => text.match(/\b(anthropic|openai|google):[a-z]+-[\w.-]*\w/g) ?? []
)

const generationOf = (name: string) => Number(/^(?:claude-[a-z]+|gpt|gemini)-(\d+)/.exec(name)?.[1] ?? 0)

it.effect.each([...new Set(shown)])("%s is of the newest generation that its package and the prices both know", (id) =>
  Effect.gen(function* () {
    const [provider, name] = id.split(":") as [string, string]
    const types = readFileSync(join(root, `node_modules/@ai-sdk/${provider}/dist/index.d.ts`), "utf8")
    const isTyped = (name: string) => types.includes(`'${name}'`) || types.includes(`"${name}"`)
    const known = findProvider({ providerId: provider })!.models.flatMap(({ id }) => (isTyped(id) ? id : []))
    expect(known).toContain(name)
    expect(generationOf(name)).toBe(Math.max(...known.map(generationOf)))
    expect(yield* tariffOf({ provider, name })).toBeDefined()
  })
)
