import { DeclarationError } from "./Errors.ts"

/** The arguments that are not the caller's to give. They appear in no schema, and what a caller sends for them is dropped. */
export interface ServerArguments {
  /** Filled with these values. If one is `undefined` or `null`, the call is refused. */
  readonly bound?: Readonly<Record<string, unknown>> | undefined
  /** Left at their defaults. */
  readonly withheld?: ReadonlyArray<string> | undefined
}

/** Throws on a misspelt key, which would leave the argument to the caller. */
export const checkServerArguments = (name: string, server: object | undefined): void => {
  const stray = Object.keys(server ?? {}).find((key) => key !== "bound" && key !== "withheld")
  if (stray !== undefined) {
    throw new DeclarationError(name, `its server arguments have no "${stray}"; use "bound" or "withheld".`)
  }
}

/** For adapters: the server arguments that an `option` gave, by name. It throws on a name that is not served. */
export const serverArgumentsByName = (
  option: string,
  given: Readonly<Record<string, ServerArguments | undefined>> | undefined,
  isServed: (name: string) => boolean
): ReadonlyMap<string, ServerArguments | undefined> => {
  const byName = new Map(Object.entries(given ?? {}))
  for (const [name, server] of byName) {
    if (!isServed(name)) throw new DeclarationError(name, `${option} names it, but it is not served; correct the name.`)
    checkServerArguments(name, server)
  }
  return byName
}
