import { existsSync, realpathSync, statSync } from "node:fs"
import Module from "node:module"
import { dirname, extname, join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { App } from "effect-spec-agents/app"
import { isApp } from "#app"
import { appFailure, type Failure } from "./failure.ts"
import { withFormat } from "./moduleFormat.ts"

const conventional = ["ts", "mts", "js", "mjs", "cjs"].map((extension) => `spec-agents.config.${extension}`)

const shape = 'It must end in `export default App.make({ specs, layer })`, with App from "effect-spec-agents/app".'

const noModule = "There is no app module"

/** Whether loading failed because no module was named, and none has the conventional name. */
export const isAppMissing = ({ error }: Failure): boolean => error.message.startsWith(noModule)

const find = (given: string | undefined): Effect.Effect<string, Failure> => {
  const found = given ?? conventional.find((name) => existsSync(name))
  if (found === undefined) {
    return appFailure(`${noModule} in ${process.cwd()}. Write ${conventional[0]}, or pass --app PATH. ${shape}`)
  }
  const path = resolve(found)
  return existsSync(path) && statSync(path).isFile()
    ? Effect.succeed(path)
    : appFailure(`There is no file ${path}. Give --app the path of your app module, with its extension.`)
}

/** The nearest at or above a folder. tsx would look from the working directory, which may be another project's. */
const tsconfigOf = (folder: string): string | false => {
  const path = join(folder, "tsconfig.json")
  return existsSync(path) ? path : dirname(folder) !== folder && tsconfigOf(dirname(folder))
}

const registerTsx = async (path: string): Promise<void> => {
  // tsx picks its kind of hook in the same way, and must come after this one to be told the format.
  if (Module.registerHooks) {
    Module.registerHooks({ resolve: (specifier, context, next) => withFormat(next(specifier, context)) })
  } else Module.register(`./moduleFormat${extname(import.meta.url)}`, import.meta.url)
  const { register } = await import("tsx/esm/api")
  register({ tsconfig: process.env.TSX_TSCONFIG_PATH || tsconfigOf(dirname(realpathSync(path))) })
}

// Hooks belong to the process, and a second set would compile each file twice.
let registered: Promise<void> | undefined

const importWithTsx = async (path: string): Promise<unknown> => {
  await (registered ??= registerTsx(path))
  return (await import(pathToFileURL(path).href)).default
}

const describe = (error: unknown): string => {
  if (!(error instanceof Error)) return String(error)
  if (Predicate.hasProperty(error, "code") && String(error.code).endsWith("MODULE_NOT_FOUND")) {
    return `${error.message}\nCorrect that import, or install its package with npm.`
  }
  const place = error.stack?.split("\n").find((line) => /^\s+at .*\//.test(line) && !/node_modules|node:/.test(line))
  if (place) return `${error.message}\n${place}`
  return error instanceof SyntaxError ? `${error.message}\nRun the file with node to see where.` : error.message
}

/** The default export of a module of the user's, which may be TypeScript. */
export const loadModule = (path: string): Effect.Effect<unknown, Failure> =>
  Effect.tryPromise({
    try: () => importWithTsx(path),
    catch: (error) => appFailure(`${path} could not be loaded: ${describe(error)}`)
  }).pipe(
    // A compiler that writes CommonJS puts the default export one level down.
    Effect.map((exported) => (Predicate.hasProperty(exported, "default") ? exported.default : exported))
  )

/** Imports the module at `given`, or else the one with the conventional name in the working directory. */
export const loadApp: (given: string | undefined) => Effect.Effect<App.Any, Failure> = Effect.fnUntraced(
  function* (given) {
    const path = yield* find(given)
    const app = yield* loadModule(path)
    return isApp(app) ? app : yield* appFailure(`The default export of ${path} is not an app. ${shape}`)
  }
)
