#!/usr/bin/env node
import { createRequire } from "node:module"
import { resolve } from "node:path"
import { pathToFileURL } from "node:url"
import type * as Library from "./index.ts"
import { earlyFlags } from "./internal/earlyFlags.ts"

// The app's own copy of the library does the work, wherever this file was installed. Two copies would not know each
// other's errors, so nothing here may import Effect.
const library = (): string => {
  try {
    const from = resolve(earlyFlags(process.argv.slice(2)).app ?? "package.json")
    return pathToFileURL(createRequire(from).resolve("effect-spec-agents/cli")).href
  } catch {
    return "effect-spec-agents/cli"
  }
}

const { Cli }: typeof Library = await import(library())
Cli.main()
