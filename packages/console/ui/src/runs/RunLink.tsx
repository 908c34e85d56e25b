import type { ReactNode } from "react"
import { Link } from "wouter"
import { useIsOverseeing } from "../api/address.ts"
import { path } from "../api/http.ts"

/** Leads to a run of whoever's the screen shows. */
export const RunLink = ({ runId, ...link }: { runId: string; className?: string; children: ReactNode }) => (
  <Link href={(useIsOverseeing() ? "/oversight" : "") + path`/runs/${runId}`} {...link} />
)
