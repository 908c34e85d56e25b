import { scriptedModel } from "effect-spec-agents/testing"

const phrases: ReadonlyArray<readonly [RegExp, string]> = [
  [/^list invoices/i, "list_invoices"],
  [/^show customer (?<id>\d+)/i, "get_customer"],
  [/^set the email of customer (?<id>\d+) to (?<email>\S+)/i, "update_customer"],
  [/^void invoice (?<id>\d+)/i, "void_invoice"],
  [/^refund (?<cents>\d+) cents of invoice (?<id>\d+)/i, "refund_invoice"],
  [/^remember (?<name>\w+): (?<text>.+)/i, "memory_write"],
  [/^apply the plan/i, "apply_plan"]
]

const help =
  'I know "list invoices", "show customer 1", "set the email of customer 1 to a@b.example", "void invoice 103", "refund 500 cents of invoice 101", "remember tone: brief" and "apply the plan". Join several with ";".'

const callsIn = (prompt: string) =>
  prompt.split(";").flatMap((part) =>
    phrases.flatMap(([phrase, name]) => {
      const match = phrase.exec(part.trim())
      return match ? [{ name, arguments: { ...match.groups } }] : []
    })
  )

/** Stands in for a model: it turns a few fixed phrases into calls, and repeats their results. */
export const script = (keep: number = 0) =>
  scriptedModel(
    ({ prompt, results }) => {
      if (results.length > 0) return `(scripted) ${results.map(({ result }) => JSON.stringify(result)).join(" ")}`
      const calls = callsIn(prompt)
      return calls.length > 0 ? { calls, usage: { inputTokens: 100, outputTokens: 20 } } : `(scripted) ${help}`
    },
    { keep }
  )
