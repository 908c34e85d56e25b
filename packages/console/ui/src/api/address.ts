import { usePathname, useSearch } from "wouter/use-browser-location"
import { basePath } from "./http.ts"

// wouter half decodes what it gives, which spoils an id such as `ada@example.com`. These read the address itself.

const decoded = (segment: string) => new URLSearchParams(`_=${segment.replace(/[+&]/g, encodeURIComponent)}`).get("_")!

/** The segments of the path after `/console`. */
export const useSegments = (): ReadonlyArray<string> =>
  usePathname().slice(`${basePath}/console`.length).split("/").filter(Boolean).map(decoded)

export const useSearchParams = (): URLSearchParams => new URLSearchParams(useSearch())

/** A path with a query of the values that are not empty. */
export const withQuery = (path: string, values: Readonly<Record<string, string | undefined>>): string => {
  const query = String(new URLSearchParams(Object.entries(values).flatMap(([name, it]) => (it ? [[name, it]] : []))))
  return query ? `${path}?${query}` : path
}
