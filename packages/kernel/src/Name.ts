import { DeclarationError } from "./Errors.ts"

/** Throws unless every provider and protocol takes this as the name of a tool. */
export const checkName = (name: string): void => {
  if (typeof name === "string" && /^[A-Za-z_][A-Za-z0-9_-]{0,63}$/.test(name)) return
  throw new DeclarationError(
    JSON.stringify(name),
    'a name has 1 to 64 letters, digits, "_" or "-", and starts with a letter or "_"; rename it.'
  )
}
