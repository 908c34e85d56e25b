import * as Fs from "node:fs/promises"
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import { DeclarationError } from "effect-spec-agents"
import { ToolGuardError } from "./ToolError.ts"

export interface AllowedPathsOptions {
  /** The folders that a path must lead into. */
  readonly roots: ReadonlyArray<string>
  /** What the tool resolves a relative path against. Without it, relative paths are refused. */
  readonly relativeTo?: string | undefined
  /** Allows names below a root that begin with a dot, such as `.env` and `.git`. */
  readonly hidden?: boolean | undefined
}

/** A set of paths that no symbolic link leads out of. */
export interface AllowedPaths {
  /** Where the path really leads, with every link followed. It need not exist yet. Open this, not what was given. */
  readonly resolve: (path: string) => Effect.Effect<string, ToolGuardError>
}

const longestPath = 4096

const isMissing = (error: unknown) => ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")

/** Nothing where that cannot be known: a link to nowhere, a loop, or a folder that may not be read. */
const realPath = async (path: string): Promise<string | undefined> => {
  try {
    return await Fs.realpath(path)
  } catch (error) {
    const isAbsent = isMissing(error) && (await Fs.lstat(path).then(() => false, isMissing))
    const parent = isAbsent && Path.dirname(path) !== path ? await realPath(Path.dirname(path)) : undefined
    return parent && Path.join(parent, Path.basename(path))
  }
}

/** The names that lead from the root to the path, if it lies within. */
const namesBelow = (root: string, path: string) => {
  const relative = Path.relative(root, path)
  const names = relative.split(Path.sep)
  return names[0] === ".." || Path.isAbsolute(relative) ? undefined : names
}

const refuse = (message: string) => new ToolGuardError({ code: "path_not_allowed", message })

/**
 * The paths under some folders. The sandbox and the file tools both ask it.
 *
 * ```ts
 * const reports = Guard.allowedPaths({ roots: ["/srv/reports"] })
 * ```
 */
export const allowedPaths = ({ roots, relativeTo, hidden = false }: AllowedPathsOptions): AllowedPaths => {
  if (roots.length === 0 || roots.some((root) => !root))
    throw new DeclarationError("allowedPaths", 'a root is missing or empty; name a folder, or "." for the current one.')
  const folders = roots.map((root) => Path.resolve(root))
  const base = relativeTo === undefined ? undefined : Path.resolve(relativeTo)

  return {
    resolve: Effect.fnUntraced(function* (path) {
      if (path.length > longestPath) return yield* refuse(`The path is longer than ${longestPath} characters.`)
      if (/\p{Cc}/u.test(path)) return yield* refuse("The path holds a control character.")
      // After a link, ".." means one place to the system and another to `path.resolve`.
      if (path.split(/[\\/]/).includes("..")) return yield* refuse('The path holds ".."; write it without.')
      if (/^(?:~[\w.-]*(?:[\\/]|$)|file:)/i.test(path))
        return yield* refuse('The path begins with "~" or "file:"; write a plain path.')
      if (base === undefined && !Path.isAbsolute(path)) return yield* refuse("The path is relative; write it in full.")

      const [real, ...realRoots] = yield* Effect.promise(() =>
        Promise.all([Path.resolve(base ?? "", path), ...folders].map(realPath))
      )
      const ways = realRoots.flatMap((root) => {
        const names = real && root && namesBelow(root, real)
        return names ? [names] : []
      })
      if (!real || ways.length === 0) return yield* refuse("The path does not lead into an allowed folder.")
      if (!hidden && ways.every((names) => names.some((name) => name.startsWith("."))))
        return yield* refuse("The path leads to a hidden file or folder.")
      return real
    })
  }
}
