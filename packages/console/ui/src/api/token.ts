// Kept for this tab alone, so that two windows can be two people.
const key = "console.token"

/** A link may bring along a "…" or a line break, which no header can hold. The server judges what is left. */
export const token = (): string | undefined => sessionStorage.getItem(key)?.replace(/[^ -~]/g, "") || undefined

/** Starts afresh as someone else, with nothing left of what the last person saw. */
export const signInWith = (given: string | undefined): void => {
  if (given) sessionStorage.setItem(key, given)
  else sessionStorage.removeItem(key)
  location.reload()
}

/** Moves the token of a `#token=` link out of the address, and says whether there was one. */
export const takeTokenFromAddress = (): boolean => {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token")
  if (given === null) return false
  sessionStorage.setItem(key, given)
  history.replaceState(null, "", location.pathname + location.search)
  return true
}
