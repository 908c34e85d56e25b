import { statSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { DeclarationError } from "effect-spec-agents"
import { Guard, Tool, ToolError, Toolset } from "effect-spec-agents/tools"
import * as Files from "./internal/files.ts"
import { checkMaxBytes, defaultMaxBytes } from "./internal/size.ts"

export interface FileToolsOptions {
  /** The folder that holds all that the tools can reach. Every user of the agent shares it. */
  readonly root: string
  /** Adds `write_file`, which is destructive. */
  readonly write?: boolean | undefined
  /** Allows names that begin with a dot, such as `.env` and `.git`. */
  readonly hidden?: boolean | undefined
  /** The most that one read gives: 32,000, unless set. */
  readonly maxBytes?: number | undefined
}

const mostEntries = 200

// The system's own messages hold the server's paths.
const explanations: Readonly<Record<string, readonly [code: string, message: string]>> = {
  ENOENT: ["not_found", "There is no such file or folder."],
  ENOTDIR: ["not_a_folder", "The path takes a file for a folder."],
  EEXIST: ["not_a_folder", "The path takes a file for a folder."],
  EACCES: ["file_error", "The file's permissions do not allow it."],
  EPERM: ["file_error", "The file's permissions do not allow it."],
  EROFS: ["file_error", "The disk is read-only."],
  ENOSPC: ["file_error", "The disk is full."]
}

const explain = (error: unknown): Effect.Effect<never, ToolError> => {
  if (error instanceof ToolError) return Effect.fail(error)
  const known = explanations[(error as NodeJS.ErrnoException).code ?? ""]
  return known ? Effect.fail(new ToolError({ code: known[0], message: known[1] })) : Effect.die(error)
}

const path = Schema.String.annotate({ description: "Relative to the root folder, such as notes/today.md." })

/**
 * The tools `read_file` and `list_files`, and `write_file` if asked for, on the files under one folder.
 *
 * ```ts
 * Agent.make("analyst", { toolsets: [FileTools.make({ root: "./reports" })] })
 * ```
 */
export const make = (options: FileToolsOptions): Toolset.Toolset => {
  const { root, write = false, hidden = false, maxBytes = defaultMaxBytes } = options
  checkMaxBytes("file-tools", maxBytes)
  const paths = Guard.allowedPaths({ roots: [root], relativeTo: root, hidden })
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
    throw new DeclarationError("file-tools", `the root "${root}" is not a folder; create it, or correct the path.`)

  const at = <A>(given: string, work: (real: string, signal: AbortSignal) => Promise<A>) =>
    Effect.flatMap(paths.resolve(given), (real) =>
      Effect.catch(Effect.tryPromise({ try: (signal) => work(real, signal), catch: (error) => error }), explain)
    )

  const labels = { trust: "untrusted", private: true } as const

  const readFile = Tool.make("read_file", {
    description: 'Read a text file. A long one comes in parts: pass "next" as the offset to go on.',
    parameters: { path, offset: Schema.optionalKey(Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))) },
    success: Schema.Struct({ text: Schema.String, size: Schema.Int, next: Schema.optionalKey(Schema.Int) }),
    readOnly: true,
    ...labels,
    handler: ({ path, offset = 0 }) => at(path, (real) => Files.read(real, offset, maxBytes))
  })

  const listFiles = Tool.make("list_files", {
    description: 'List a folder, or the root, by name. A long list comes in parts: pass "next" as "after" to go on.',
    parameters: { path: Schema.optionalKey(path), after: Schema.optionalKey(Schema.String) },
    success: Schema.Struct({
      entries: Schema.Array(
        Schema.Struct({ name: Schema.String, type: Schema.Literals(["file", "folder", "link", "other"]) })
      ),
      next: Schema.optionalKey(Schema.String)
    }),
    readOnly: true,
    ...labels,
    handler: ({ path = ".", after = "" }) =>
      at(path, async (real, signal) => {
        const wants = (name: string) => name > after && (hidden || !name.startsWith("."))
        const found = await Files.list(real, wants, mostEntries + 1, signal)
        const entries = found.slice(0, mostEntries)
        return { entries, ...(found.length > mostEntries && { next: entries.at(-1)!.name }) }
      })
  })

  const writeFile = Tool.make("write_file", {
    description: "Create a text file, or replace all that it holds. Missing folders are made.",
    parameters: { path, text: Schema.String },
    success: Schema.Struct({ created: Schema.Boolean }),
    destructive: true,
    ...labels,
    idempotent: true,
    confirm: "Write this file, and replace what it holds?",
    handler: ({ path, text }) => at(path, (real) => Files.write(real, text))
  })

  // The sandbox spares an approver the paths that would be refused anyway.
  const tools = write ? [readFile, listFiles, writeFile] : [readFile, listFiles]
  return Guard.toolset(Toolset.make("file-tools", tools), Guard.sandbox({ paths: { path: paths } }))
}
