import { createHash } from "node:crypto"
import * as Predicate from "effect/Predicate"
import type { Case } from "../Case.ts"

type Shared = Pick<Case, "standIns" | "expect" | "graders">

/** Neither the order of keys nor the layout of a function is an edit. */
const content = (_: string, value: unknown) => {
  if (typeof value === "function" || typeof value === "bigint") return String(value).replace(/\s+/g, "")
  if (!Predicate.isObject(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}

/** Stands for what a case asks and how it is graded. Its `model` is what is being tried, and so no part of that. */
export const fingerprintOf = (shared: Shared, testCase: Case): string => {
  const { version, principal, given = [], user, approvals = "approve" } = testCase
  const entries = (["standIns", "expect", "graders"] as const).map((name) => ({ ...shared[name], ...testCase[name] }))
  const text = JSON.stringify(version ?? [principal, given, user, approvals, entries], content)
  return createHash("sha256").update(text).digest("hex").slice(0, 16)
}
