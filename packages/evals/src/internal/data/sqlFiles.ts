import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { DeclarationError } from "effect-spec-agents"

const inOrder = new Intl.Collator("en", { numeric: true }).compare

const undoes = /(^|[\\/._-])down\.sql$/i

const filesAt = (path: string): ReadonlyArray<string> => {
  const found = statSync(path, { throwIfNoEntry: false })
  if (!found) throw new DeclarationError(path, "there is no such file or folder.")
  if (!found.isDirectory()) return [path]
  const names = readdirSync(path, { recursive: true, encoding: "utf8" })
  const files = names.filter((name) => /\.sql$/i.test(name) && !undoes.test(name)).sort(inOrder)
  if (files.length === 0) throw new DeclarationError(path, "the folder has no .sql file.")
  return files.map((name) => join(path, name))
}

/** A script runs in a transaction of its own, and nobody else is using the database. */
const forOneTransaction = (text: string): string =>
  text.replace(/^(begin|commit);/gim, "").replace(/^((create( unique)?|drop) index) concurrently\b/gim, "$1")

/** These files, with a folder's migrations in the order in which a migration tool applies them. */
export const readSqlFiles = (
  paths: ReadonlyArray<string | URL>
): ReadonlyArray<{ readonly file: string; readonly text: string }> =>
  paths
    .flatMap((path) => filesAt(path instanceof URL ? fileURLToPath(path) : path))
    .map((file) => ({ file, text: forOneTransaction(new TextDecoder().decode(readFileSync(file))) }))
