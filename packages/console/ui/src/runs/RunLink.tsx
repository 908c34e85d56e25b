import type { ReactNode } from "react"
import { Link, useLocation } from "wouter"
import { path } from "../api/http.ts"

/** Leads to a run of whoever's the screen shows. On that run's own screen it is left out. */
export const RunLink = ({ runId, ...link }: { runId: string; className?: string; children: ReactNode }) => {
  const [location] = useLocation()
  const href = (location.startsWith("/oversight/") ? "/oversight" : "") + path`/runs/${runId}`
  return href !== location && <Link href={href} {...link} />
}
